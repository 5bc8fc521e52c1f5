//! Decodes HPACK's Huffman code (RFC 7541, section 5.2).
//!
//! The code is canonical: codes count up in the order of their lengths, and then of their symbols. So the lengths
//! alone define it.

/// The length of the code of each byte, and then of the end-of-string symbol (RFC 7541, appendix B).
const CODE_LENGTHS: [u8; 257] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28, 28, 28, 28, 28, 28,
    28, 28, 28, 6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12,
    10, 13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6, 15, 5, 6,
    5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6, 6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28, 20, 22, 20, 20, 22, 22,
    22, 23, 22, 23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24, 22, 21, 20,
    22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20, 22, 22, 22, 23, 22, 22, 23,
    26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19, 21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28,
    27, 27, 27, 20, 24, 20, 21, 22, 21, 21, 23, 22, 22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28,
    27, 27, 27, 27, 27, 26, 30,
];
const LONGEST: usize = 30;

/// The codes of one length.
#[derive(Clone, Copy)]
struct Run {
    first_code: u32,
    count: u32,
    /// Where their symbols start in [`Tables::symbols`].
    first_symbol: u32,
}

struct Tables {
    /// By length.
    runs: [Run; LONGEST + 1],
    /// In the order of their codes.
    symbols: [u16; 257],
    /// For each value of the next 8 bits, the least length that the code can have. For common symbols it is exact.
    least_length: [u8; 256],
}

static TABLES: Tables = {
    let empty = Run { first_code: 0, count: 0, first_symbol: 0 };
    let mut tables = Tables { runs: [empty; LONGEST + 1], symbols: [0; 257], least_length: [9; 256] };
    let (mut length, mut code, mut placed) = (1, 0u32, 0);
    while length <= LONGEST {
        tables.runs[length] = Run { first_code: code, count: 0, first_symbol: placed as u32 };
        let mut symbol = 0;
        while symbol < CODE_LENGTHS.len() {
            if CODE_LENGTHS[symbol] as usize == length {
                tables.symbols[placed] = symbol as u16;
                tables.runs[length].count += 1;
                let mut rest = 0;
                while length <= 8 && rest < 1 << (8 - length) {
                    tables.least_length[(code << (8 - length) | rest) as usize] = length as u8;
                    rest += 1;
                }
                placed += 1;
                code += 1;
            }
            symbol += 1;
        }
        code <<= 1;
        length += 1;
    }
    tables
};

/// The symbol whose code `bits` starts with, and the length of that code. The code is complete, so there is one.
fn first_symbol(bits: u32) -> (u16, u32) {
    let mut length = u32::from(TABLES.least_length[(bits >> 24) as usize]);
    loop {
        let run = TABLES.runs[length as usize];
        let position = (bits >> (32 - length)) - run.first_code;
        if position < run.count {
            return (TABLES.symbols[(run.first_symbol + position) as usize], length);
        }
        length += 1;
    }
}

/// Appends the decoded bytes. `None` for the end-of-string symbol, and for padding that is not up to seven ones.
pub(super) fn decode(mut input: &[u8], output: &mut Vec<u8>) -> Option<()> {
    // The unread bits are the highest `count` of `bits`.
    let (mut bits, mut count) = (0u64, 0);
    loop {
        while count < 32
            && let Some(&byte) = input.split_off_first()
        {
            count += 8;
            bits |= u64::from(byte) << (64 - count);
        }
        let (symbol, length) = first_symbol((bits >> 32) as u32);
        if length > count {
            return (count < 8 && bits.leading_ones() == count).then_some(());
        }
        output.push(u8::try_from(symbol).ok()?);
        bits <<= length;
        count -= length;
    }
}
