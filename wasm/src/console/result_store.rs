//! The result rows of a job, kept so that they can be shown, grouped and written later.

use crate::error::StatusError;
use crate::fields::Fields;
use crate::full::object;
use crate::hints;
use allcall_core::Status;
use allcall_core::rows::{Expression, Group, Groups, Notes, Preview, ResultRow, Selector, WriteOptions, Writer};
use js_sys::Array;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

const MOST_GROUP_MEBIBYTES: usize = 32;

#[wasm_bindgen]
extern "C" {
    /// Words hints in the names of the page's controls.
    pub type PageWording;

    #[wasm_bindgen(method)]
    fn message(this: &PageWording, problem: &str, hint: &str) -> String;
}

thread_local! {
    /// A writer takes a plain function, which cannot hold a `PageWording`.
    static WORDING: RefCell<Option<PageWording>> = const { RefCell::new(None) };
}

fn worded(status: &Status) -> String {
    WORDING.with_borrow(|wording| match wording {
        Some(wording) => wording.message(status.message(), hints::name_of(status)),
        None => status.message().to_owned(),
    })
}

/// Rows by their ids, which are never used twice. JavaScript decides which to keep.
#[wasm_bindgen]
pub struct ResultStore {
    pub(super) rows: Rc<RefCell<StoredRows>>,
    writing: WriteOptions,
    clock_start: Option<std::time::Duration>,
}

#[derive(Default)]
pub(super) struct StoredRows {
    by_id: HashMap<u64, Box<ResultRow>>,
    next_id: u64,
    pub(super) preview: Preview,
    grouping: Option<Grouping>,
}

struct Grouping {
    selector: Selector,
    groups: Groups,
    /// How many groups there are, and the size of their values and messages.
    count: usize,
    size: usize,
}

impl StoredRows {
    /// Returns the row's id.
    pub(super) fn add(&mut self, row: ResultRow) -> f64 {
        self.next_id += 1;
        self.by_id.insert(self.next_id, Box::new(row));
        self.next_id as f64
    }

    fn get(&self, id: f64) -> Option<&ResultRow> {
        self.by_id.get(&(id as u64)).map(Box::as_ref)
    }
}

#[wasm_bindgen]
impl ResultStore {
    /// An empty store, whose rows are written as `settings` say.
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &Fields, wording: PageWording) -> Self {
        WORDING.set(Some(wording));
        let writing = WriteOptions::new()
            .metadata(settings.flag("keepMetadata").unwrap_or(false))
            .formula_guard(settings.flag("formulaGuard").unwrap_or(true))
            .input_lines(true)
            .wording(worded);
        Self { rows: Rc::default(), writing, clock_start: settings.duration("clockStartMs") }
    }

    /// Frees a row.
    pub fn remove(&self, id: f64) {
        self.rows.borrow_mut().by_id.remove(&(id as u64));
    }

    /// Says that a row's call may have run, because an earlier run sent it.
    #[wasm_bindgen(js_name = markSent)]
    pub fn mark_sent(&self, id: f64) {
        if let Some(row) = self.rows.borrow_mut().by_id.get_mut(&(id as u64)) {
            row.mark_sent();
        }
    }

    /// The JSON of a row's input.
    pub fn input(&self, id: f64) -> Option<String> {
        self.rows.borrow().get(id)?.input().map(str::to_owned)
    }

    /// The JSON of a row's response.
    pub fn response(&self, id: f64) -> Option<String> {
        self.rows.borrow().get(id)?.response().map(Into::into)
    }

    /// Why a row's call failed.
    pub fn message(&self, id: f64) -> Option<String> {
        self.rows.borrow().get(id)?.outcome()?.result.as_ref().err().map(worded)
    }

    /// What goes before the rows of a file.
    pub fn header(&self, is_csv: bool) -> Vec<u8> {
        self.writer(is_csv).header().to_vec()
    }

    /// These rows as the command writes them. One that has been removed is passed over.
    pub fn write(&self, ids: &[f64], is_csv: bool) -> Vec<u8> {
        let (rows, mut writer, mut out) = (self.rows.borrow(), self.writer(is_csv), Vec::new());
        for row in ids.iter().filter_map(|&id| rows.get(id)) {
            writer.write(row, &mut out);
        }
        out
    }

    /// Starts over with no groups. Fails if `code` is not jq, or does not fit the replies.
    #[wasm_bindgen(js_name = groupBy)]
    pub fn group_by(&self, code: &str, most_groups: usize) -> Result<(), StatusError> {
        let mut rows = self.rows.borrow_mut();
        rows.grouping = None;
        let selector = Selector::new(Expression::jq(code)?, &rows.preview)?;
        rows.grouping =
            Some(Grouping { selector, groups: Groups::limited(most_groups, usize::MAX), count: 0, size: 0 });
        Ok(())
    }

    /// Counts a row, and returns the number of its group if it belongs to one. Fails once the groups are too large.
    #[wasm_bindgen(js_name = addToGroup)]
    pub fn add_to_group(&self, id: f64) -> Result<Option<usize>, StatusError> {
        let StoredRows { by_id, grouping: slot, .. } = &mut *self.rows.borrow_mut();
        let (Some(grouping), Some(row)) = (slot.as_mut(), by_id.get(&(id as u64))) else { return Ok(None) };
        let number = grouping.groups.add_selected(row, &grouping.selector);
        if number == Some(grouping.count) {
            grouping.count += 1;
            grouping.size = grouping.groups.sorted().into_iter().map(size_of_group).sum();
        }
        if grouping.size > MOST_GROUP_MEBIBYTES << 20 {
            *slot = None;
            let message = format!("the groups' values take over {MOST_GROUP_MEBIBYTES} MiB; group by a smaller part");
            return Err(Status::invalid_argument(message).into());
        }
        Ok(number)
    }

    /// The groups, the largest first, each with up to `most_addresses` and texts of up to `most_characters`.
    pub fn groups(&self, most_addresses: usize, most_characters: usize) -> Array {
        let cut =
            |text: &str| text.char_indices().nth(most_characters).map_or(text, |(end, _)| &text[..end]).to_owned();
        let plain = |group: &Group| {
            let addresses: Array = group.addresses.iter().take(most_addresses).map(JsValue::from).collect();
            object([
                ("number", group.number.into()),
                ("status", group.code().name().into()),
                ("value", group.value.as_deref().map(cut).into()),
                ("message", group.failure.as_ref().map(|status| cut(&worded(status))).into()),
                ("count", (group.count as f64).into()),
                ("addresses", addresses.into()),
                ("addressCount", group.addresses.len().into()),
            ])
        };
        self.with_groups(|groups| groups.iter().copied().map(plain).collect())
    }

    /// The groups as the command writes them.
    #[wasm_bindgen(js_name = writeGroups)]
    pub fn write_groups(&self, is_csv: bool) -> Vec<u8> {
        let write = if is_csv { WriteOptions::groups_as_csv } else { WriteOptions::groups_as_json_lines };
        let mut out = Vec::new();
        self.with_groups(|groups| write(&self.writing, groups, &mut out));
        out
    }
}

impl ResultStore {
    fn writer(&self, is_csv: bool) -> Writer {
        let preview = &self.rows.borrow().preview;
        // Each writer has notes of its own, so that they do not pile up.
        let writing = self.writing.clone().notes(&Notes::default());
        let writing = writing.timestamps(self.clock_start.filter(|_| preview.has_streams()));
        if is_csv { Writer::csv(preview, writing) } else { Writer::json_lines(writing) }
    }

    fn with_groups<T>(&self, read: impl FnOnce(&[&Group]) -> T) -> T {
        read(&self.rows.borrow().grouping.as_ref().map(|grouping| grouping.groups.sorted()).unwrap_or_default())
    }
}

fn size_of_group(group: &Group) -> usize {
    group.value.as_ref().map_or(0, String::len) + group.failure.as_ref().map_or(0, |status| status.message().len())
}
