//! Descriptions of how the rows of packed matrices belong together.

use std::ops::Range;
use std::sync::Arc;

/// Consecutive runs of rows, one for each sequence or set. Cheap to clone.
#[derive(Clone)]
pub struct Spans(Arc<Bounds>);

struct Bounds {
    offsets: Vec<u32>,
    /// Every layer uses the same spans, so they cross to the GPU once.
    #[cfg(any(test, feature = "cuda"))]
    uploaded: std::sync::OnceLock<super::Tensor>,
}

impl Spans {
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let ends = lengths.into_iter().scan(0, |end, length| {
            *end += length as u32;
            Some(*end)
        });
        Self(Arc::new(Bounds {
            offsets: std::iter::once(0).chain(ends).collect(),
            #[cfg(any(test, feature = "cuda"))]
            uploaded: std::sync::OnceLock::new(),
        }))
    }

    pub fn count(&self) -> usize {
        self.0.offsets.len() - 1
    }

    pub fn rows(&self) -> usize {
        self.0.offsets[self.count()] as usize
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        self.cover(&(index..index + 1))
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count()).map(|index| self.get(index))
    }

    /// The rows of several neighbouring spans.
    pub(super) fn cover(&self, spans: &Range<usize>) -> Range<usize> {
        self.0.offsets[spans.start] as usize..self.0.offsets[spans.end] as usize
    }

    /// Divides the spans into runs of about `rows` rows, as units of work.
    pub(super) fn groups(&self, rows: usize) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let mut start = 0;
        for end in 1..=self.count() {
            if end == self.count() || self.cover(&(start..end)).len() >= rows {
                groups.push(start..end);
                start = end;
            }
        }
        groups
    }

    #[cfg(any(test, feature = "cuda"))]
    pub(super) fn on(&self, device: &super::Device) -> anyhow::Result<&super::Tensor> {
        if let Some(uploaded) = self.0.uploaded.get() {
            return Ok(uploaded);
        }
        let offsets = super::Tensor::new(self.0.offsets.as_slice(), device)?;
        Ok(self.0.uploaded.get_or_init(|| offsets))
    }
}

/// A sparse matrix: each row of the result is a weighted sum of rows of the input.
///
/// Embedding look-ups, picking rows, differences and mean pooling are all of this form.
#[derive(Clone, Default)]
pub struct SparseRows {
    pub(super) ends: Vec<u32>,
    pub(super) sources: Vec<u32>,
    pub(super) factors: Vec<f32>,
}

impl SparseRows {
    /// Copies these rows.
    pub fn pick(rows: impl IntoIterator<Item = usize>) -> Self {
        let sources: Vec<u32> = rows.into_iter().map(|row| row as u32).collect();
        Self {
            ends: (1..=sources.len() as u32).collect(),
            factors: vec![1.0; sources.len()],
            sources,
        }
    }

    /// Adds a row to the result. With no terms it is zero.
    pub fn push(&mut self, terms: impl IntoIterator<Item = (usize, f32)>) {
        for (source, factor) in terms {
            self.sources.push(source as u32);
            self.factors.push(factor);
        }
        self.ends.push(self.sources.len() as u32);
    }

    /// Adds the mean of some rows, which is zero if there are none.
    pub fn push_mean(&mut self, rows: Range<usize>) {
        let share = 1.0 / rows.len() as f32;
        self.push(rows.map(|row| (row, share)));
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn terms(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        (start as usize..self.ends[row] as usize)
            .map(|term| (self.sources[term] as usize, self.factors[term]))
    }
}
