//! One header for the rows of several tables.

use std::collections::HashMap;

/// The columns of the first table, and after them those that only later ones have.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct MergedHeader {
    names: Vec<String>,
    /// The positions of each name, since one may repeat.
    positions: HashMap<String, Vec<usize>>,
}

impl MergedHeader {
    /// Adds the columns of a table, and gives the position of each.
    pub fn places(&mut self, names: &[String]) -> Vec<usize> {
        let mut seen = HashMap::new();
        let mut places = Vec::with_capacity(names.len());
        for name in names {
            let earlier: &mut usize = seen.entry(name).or_default();
            let positions = self.positions.entry(name.clone()).or_default();
            if positions.len() == *earlier {
                positions.push(self.names.len());
                self.names.push(name.clone());
            }
            places.push(positions[*earlier]);
            *earlier += 1;
        }
        places
    }

    /// The names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Moves a row's cells to their `places`. Those that are past the end of their own header come last.
    pub fn arrange<Cell: Clone + Default>(&self, places: &[usize], cells: Vec<Cell>) -> Vec<Cell> {
        let mut arranged = vec![Cell::default(); self.names.len()];
        for (at, cell) in cells.into_iter().enumerate() {
            match places.get(at) {
                Some(&place) => arranged[place] = cell,
                None => arranged.push(cell),
            }
        }
        arranged
    }
}
