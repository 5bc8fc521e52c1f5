//! What a result row keeps of its input row.

use super::Job;
use super::input::Input;
use crate::expression::Value;
use crate::result_row::InputRow;
use crate::{Row, json};
use allcall_batch::Status;
use std::num::NonZeroU64;

/// How many rows of JSON are searched for the members that a map names.
#[cfg(feature = "jq")]
const TRIED_ROWS: usize = 64;

impl Job {
    /// `index` is that of the row's first call, and `position` its own place in the input.
    pub(super) fn input_row(&self, row: &Row, index: u64, position: u64) -> InputRow {
        let column = |name| (name, row.column(String::as_str(name)).unwrap_or_else(|| "null".to_owned()));
        let kept = match self.options.kept.as_slice() {
            _ if self.options.copies_input => Some(row.to_json()),
            [] => None,
            names => Some(json::object(names.iter().map(column))),
        };
        InputRow {
            index,
            position,
            line: row.line().and_then(NonZeroU64::new),
            kept: kept.map(Into::into),
            #[cfg(feature = "jq")]
            key: None,
        }
    }

    /// Finds the names in the job's options that are no columns of the input, before any call.
    pub(super) fn check_columns(&self, input: &Input) -> Result<(), Status> {
        let Some(first) = input.ahead().find(|row| row.parts().fault.is_none()) else { return Ok(()) };
        for name in self.options.kept.iter().filter(|name| input.ahead().all(|row| row.column(name).is_none())) {
            let json = first.to_json();
            let known = json::members(&json).into_iter().flatten().map(|(name, _)| name.into_owned());
            let hint = allcall_schema::suggestion(name, known);
            // A later row of JSON may have a member that the first ones lack.
            if first.cell_options().is_some() || input.has_ended() {
                return Err(Status::invalid_argument(format!("the input has no column `{name}`{hint}")));
            }
            self.notes.warn(format!("the first rows have no `{name}` to keep{hint}"), None);
        }
        if let Some(function) = &self.options.function {
            function.check_input(first)?;
        }
        let Some(map) = &self.options.map else { return Ok(()) };
        let shaped = |row, is_list| if is_list { Value::list([row].into_iter()) } else { row };
        let has_batches = self.options.has_batches();
        map.try_out(&shaped(first.value(), has_batches))?;

        // A closure may have effects, so only jq is run on trial.
        let runs = |is_list| map.run(&shaped(first.value(), is_list)).is_ok();
        if map.code().is_some() && !runs(has_batches) && runs(!has_batches) {
            let (written_for, gets) = match has_batches {
                true => ("one row", "with batches it gets an array of rows"),
                false => ("an array of rows", "without batches it gets one row"),
            };
            self.notes.warn(format!("{map} seems to be written for {written_for}, but {gets}"), None);
        }
        // In JSON a member that is missing is null, so a slip in its name would send requests without it.
        #[cfg(feature = "jq")]
        if first.cell_options().is_none()
            && let Some(row) = Value::with_all_members(input.ahead().take(TRIED_ROWS).map(Row::value))
            && let Err(error) = map.try_out(&shaped(row, has_batches))
        {
            self.notes.warn(format!("in the first rows, {}", error.message()), None);
        }
        Ok(())
    }
}
