//! Holds the columns that a job keeps or maps against its first rows, before any call.

use super::Job;
use super::input::Input;
use crate::value::Value;
use crate::{Expression, Row, json};
use allcall_batch::Status;

/// How many rows of JSON are searched for the members that a map names.
#[cfg(feature = "jq")]
const TRIED_ROWS: usize = 64;

impl Job {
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
        match &self.options.map {
            Some(map) => self.check_map(map, first, input),
            None => Ok(()),
        }
    }

    /// Tries `map` on the `first` row of `input`.
    #[cfg_attr(not(feature = "jq"), allow(unused_variables))]
    fn check_map(&self, map: &Expression, first: &Row, input: &Input) -> Result<(), Status> {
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
