//! The released items of `allcall::schema`.

use crate::*;
use allcall::schema::{BytesAs, CellOptions, Columns, DateOrder, DecimalMark, Json, Schema, UnknownColumns};
use allcall::{Address, Bytes, Detail, Dispatcher, Method, Status};

mod cell_options {
    use super::*;
    implements!(CellOptions: AutoTraits, Clone, Debug, Default);
    fn new() -> CellOptions {
        CellOptions::new()
    }
    fn unknown_columns(this: CellOptions, unknown_columns: UnknownColumns) -> CellOptions {
        this.unknown_columns(unknown_columns)
    }
    fn decimal_mark(this: CellOptions, decimal_mark: DecimalMark) -> CellOptions {
        this.decimal_mark(decimal_mark)
    }
    fn date_order(this: CellOptions, order: impl Into<Option<DateOrder>>) -> CellOptions {
        this.date_order(order)
    }
    fn utc_offset(this: CellOptions, minutes: impl Into<Option<i32>>) -> CellOptions {
        this.utc_offset(minutes)
    }
}

mod columns {
    use super::*;
    implements!(Columns: AutoTraits, Clone, Debug);
    fn new(
        message: &allcall::schema::prost_reflect::MessageDescriptor,
        names: &[impl AsRef<str>],
        options: &CellOptions,
    ) -> Result<Columns, Status> {
        Columns::new(message, names, options)
    }
    fn to_json(this: &Columns, cells: &[impl AsRef<str>]) -> Result<String, Status> {
        this.to_json(cells)
    }
}

mod date_order {
    use super::*;
    implements!(DateOrder: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn variants(this: DateOrder) {
        match this {
            DateOrder::DayFirst => {}
            DateOrder::MonthFirst => {}
            _ => {}
        }
    }
}

mod decimal_mark {
    use super::*;
    implements!(DecimalMark: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
    fn variants(this: DecimalMark) {
        match this {
            DecimalMark::ProbablyPoint => {}
            DecimalMark::Unknown => {}
            DecimalMark::Point => {}
            DecimalMark::Comma => {}
            _ => {}
        }
    }
}

mod unknown_columns {
    use super::*;
    implements!(UnknownColumns: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
    fn variants(this: UnknownColumns) {
        match this {
            UnknownColumns::Refuse => {}
            UnknownColumns::RefuseValues => {}
            UnknownColumns::Ignore => {}
            _ => {}
        }
    }
}

mod bytes_as {
    use super::*;
    implements!(BytesAs: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq, FromStr<Err = Status>);
    fn variants(this: BytesAs) {
        match this {
            BytesAs::Base64 => {}
            BytesAs::Text => {}
            BytesAs::Hex => {}
            _ => {}
        }
    }
}

mod json {
    use super::*;
    implements!(Json: Send, Sync, Unpin, Clone, Debug);
    fn proto_names(this: Json, proto_names: bool) -> Json {
        this.proto_names(proto_names)
    }
    fn default_values(this: Json, default_values: bool) -> Json {
        this.default_values(default_values)
    }
    fn lenient(this: Json, lenient: bool) -> Json {
        this.lenient(lenient)
    }
    fn bytes(this: Json, bytes: BytesAs) -> Json {
        this.bytes(bytes)
    }
    async fn encode(
        this: &Json,
        message: &allcall::schema::prost_reflect::MessageDescriptor,
        json: &str,
    ) -> Result<Bytes, Status> {
        send(this.encode(message, json)).await
    }
    async fn decode(
        this: &Json,
        message: &allcall::schema::prost_reflect::MessageDescriptor,
        encoded: &[u8],
        out: &mut String,
    ) -> Result<(), Status> {
        send(this.decode(message, encoded, out)).await
    }
    async fn details(this: &Json, details: &[Detail], out: &mut String) {
        send(this.details(details, out)).await
    }
}

fn template(message: &allcall::schema::prost_reflect::MessageDescriptor) -> String {
    allcall::schema::template(message)
}

mod schema {
    use super::*;
    implements!(Schema: Send, Sync, Unpin, Clone, Default, Debug);
    fn new() -> Schema {
        Schema::new()
    }
    fn from_descriptor_set(set: &[u8]) -> Result<Schema, Status> {
        Schema::from_descriptor_set(set)
    }
    fn add_descriptor_set(this: &Schema, set: &[u8]) -> Result<(), Status> {
        this.add_descriptor_set(set)
    }
    fn with_reflection(
        this: &Schema,
        dispatcher: &Dispatcher,
        addresses: impl IntoIterator<Item = impl Into<Address>>,
    ) -> Schema {
        this.with_reflection(dispatcher, addresses)
    }
    fn json(this: &Schema) -> Json {
        this.json()
    }
    async fn method(
        this: &Schema,
        method: &Method,
    ) -> Result<allcall::schema::prost_reflect::MethodDescriptor, Status> {
        send(this.method(method)).await
    }
    async fn method_at(
        this: &Schema,
        method: &Method,
        addresses: &[Address],
    ) -> Result<allcall::schema::prost_reflect::MethodDescriptor, Status> {
        send(this.method_at(method, addresses)).await
    }
    async fn service(this: &Schema, name: &str) -> Result<allcall::schema::prost_reflect::ServiceDescriptor, Status> {
        send(this.service(name)).await
    }
    async fn services(this: &Schema) -> Result<Vec<String>, Status> {
        send(this.services()).await
    }
    async fn load(this: &Schema, name: &str) -> Result<(), Status> {
        send(this.load(name)).await
    }
    fn message(this: &Schema, name: &str) -> Result<allcall::schema::prost_reflect::MessageDescriptor, Status> {
        this.message(name)
    }
    fn pool(this: &Schema) -> allcall::schema::prost_reflect::DescriptorPool {
        this.pool()
    }
    fn descriptor_set(this: &Schema) -> Vec<u8> {
        this.descriptor_set()
    }
    fn take_warnings(this: &Schema) -> Vec<String> {
        this.take_warnings()
    }
}
