//! A row straight to the wire format. Text is copied once, and only the other cells become JSON, one at a time.

use super::cell::CellType;
use super::{Columns, Content, Member, has_value};
use crate::json::{Converted, Encoder, Fault, Form, Json, MessagePlan, Missing, Plans, Shape, Type};

impl Columns {
    /// The encoded row, or `None` if anything is wrong with it.
    pub(crate) fn encode(&self, settings: &Json, plans: &Plans, cells: &[impl AsRef<str>]) -> Option<Vec<u8>> {
        let cell = |index: usize| cells.get(index).map_or("", AsRef::as_ref);
        self.check_unknown(&cell).ok()?;
        let message = Some(plans.of(&self.message)).filter(|message| message.form == Form::Object)?;
        let mut missing = Missing::default();
        let size = cells.iter().map(|cell| cell.as_ref().len() + 4).sum();
        let mut encoder = Encoder::new(settings, &mut missing, size);
        let mut row = Row { columns: self, plans, cell, json: String::with_capacity(64) };
        row.message(&mut encoder, message, &self.members).ok()?;
        Some(encoder.out.bytes)
    }
}

struct Row<'a, Cell> {
    columns: &'a Columns,
    plans: &'a Plans,
    cell: Cell,
    /// The JSON of the member that is being written.
    json: String,
}

impl<'a, Cell: Fn(usize) -> &'a str> Row<'a, Cell> {
    fn message(&mut self, encoder: &mut Encoder<'_>, message: &MessagePlan, members: &[Member]) -> Converted {
        encoder.nested(|encoder| {
            let mark = encoder.out.start_fields();
            for member in members {
                self.member(encoder, message, member)?;
            }
            encoder.out.finish_fields(message, mark)
        })
    }

    fn member(&mut self, encoder: &mut Encoder<'_>, message: &MessagePlan, member: &Member) -> Converted {
        let found = message.by_name(&member.key).ok_or_else(|| Fault::new("it names no field"))?;
        let (field, start) = (&message.fields[found.0], encoder.out.bytes.len());
        match (&member.content, field.shape, field.holds) {
            (Content::Cell(index, CellType::Text), Shape::Single, Type::String | Type::Bytes) => {
                match (self.cell)(*index) {
                    "" => return Ok(()),
                    text => encoder.text_field(field, text)?,
                }
            }
            (Content::Object(members), Shape::Single, Type::Message(inner))
                if self.plans.message(inner).form == Form::Object =>
            {
                if !has_value(members, &self.cell) {
                    return Ok(());
                }
                encoder.message_field(field, |encoder| self.message(encoder, self.plans.message(inner), members))?;
            }
            _ => {
                self.json.clear();
                let is_set = self.columns.value(member, &self.cell, &mut self.json);
                return match is_set.map_err(|problem| Fault::new(problem.message()))? {
                    true => encoder.json_member(self.plans, message, found, &self.json),
                    false => Ok(()),
                };
            }
        }
        encoder.out.add_field(found, start);
        Ok(())
    }
}
