//! How much a config may ask for. Cells and their prompts are made in memory before the clock
//! starts, so a slip of the finger must be refused before they are.

use anyhow::{Result, ensure};

use crate::config::keys::CaseKeys;
use crate::config::{Cell, Dataset};

const MAX_CELLS_A_SUITE: usize = 2_000;
const MAX_CELLS_A_FILE: usize = 20_000;
/// Each cell holds its own copy of its case's `extra_body` and `system_prompt`.
const MAX_COPIED_MIB: usize = 256;
const MAX_PROMPT_TOKENS: u64 = 500_000_000;
/// Of requests, tokens, and anything else that a case counts.
const LARGEST_COUNT: u32 = 1_000_000;

/// What the cases read so far have taken.
#[derive(Default)]
pub struct ConfigLimits {
    cells_of_suite: usize,
    cells_of_file: usize,
    copied_bytes: usize,
}

impl ConfigLimits {
    pub fn begin_suite(&mut self) {
        self.cells_of_suite = 0;
    }

    /// Makes room for the cells of a case with axes of these lengths.
    pub fn take(&mut self, case: &CaseKeys, axes: [usize; 3]) -> Result<()> {
        let cells = axes.into_iter().fold(1, usize::saturating_mul);
        self.cells_of_suite = self.cells_of_suite.saturating_add(cells);
        check_cells(self.cells_of_suite)?;
        self.cells_of_file += cells;
        ensure!(
            self.cells_of_file <= MAX_CELLS_A_FILE,
            "the suites together have over {MAX_CELLS_A_FILE} cells, the limit; \
             move some to another file, for --config"
        );
        let body = case.extra_body.as_ref().map_or(0, |body| body.get_ref().to_string().len());
        let prompt = case.system_prompt.as_ref().map_or(0, |prompt| prompt.get_ref().len());
        self.copied_bytes += cells * (body + prompt);
        ensure!(
            self.copied_bytes <= MAX_COPIED_MIB << 20,
            "the cells' `extra_body` and `system_prompt` come to over {MAX_COPIED_MIB} MiB, \
             the limit; move recordings and long texts to a dataset"
        );
        Ok(())
    }
}

pub fn check_cells(cells: usize) -> Result<()> {
    ensure!(
        cells <= MAX_CELLS_A_SUITE,
        "this brings the suite to {cells} cells, and the limit is {MAX_CELLS_A_SUITE}; \
         lists are crossed, so shorten them, or split the suite"
    );
    Ok(())
}

pub fn check_count(count: u32) -> Result<()> {
    ensure!((1..=LARGEST_COUNT).contains(&count), "give a number from 1 to {LARGEST_COUNT}");
    Ok(())
}

pub fn check_prompts(cell: &Cell) -> Result<()> {
    let (Dataset::Random(text) | Dataset::RandomMedia(text, _)) = &cell.workload.dataset else {
        return Ok(());
    };
    let each = u64::from(text.tokens + text.shared_prefix_tokens);
    let tokens = each * u64::from(cell.workload.requests.max(cell.warmup));
    ensure!(
        tokens <= MAX_PROMPT_TOKENS,
        "the prompts of `{}` come to {tokens} tokens, and the limit is {MAX_PROMPT_TOKENS}; \
         lower `requests` or `input_tokens`",
        cell.id
    );
    Ok(())
}
