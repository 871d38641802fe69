//! Multi-head attention within spans. The backward pass recomputes the probabilities.

use std::ops::Range;

use anyhow::{Result, ensure};
use multiversion::multiversion;

use super::math::{LANES, dot, softmax};
use super::product::{View, accumulate};
use super::{Attention, Computed, Tensor, cut, floats, matrix, runs, spread};

/// Key rows in one thread's piece.
const PIECE: usize = 384;
/// Queries scored at once, so that memory grows with a span's length and not its square.
const QUERIES: usize = 96;

/// The inputs of one call.
#[derive(Clone, Copy)]
struct Inputs<'a> {
    queries: View<'a>,
    keys_values: View<'a>,
    layout: &'a Attention,
}

impl Inputs<'_> {
    /// A row's last columns, which are its key too if it has no others.
    #[inline(always)]
    fn value_columns(&self) -> Range<usize> {
        self.keys_values.columns - self.queries.columns..self.keys_values.columns
    }
}

/// Buffers for one span, with its keys padded to whole lanes.
#[derive(Default)]
struct Scratch {
    padded: usize,
    transposed: Vec<f32>,
    products: Vec<f32>,
}

impl Scratch {
    #[inline(always)]
    fn transpose(&mut self, keys: View) {
        self.padded = keys.rows.next_multiple_of(LANES);
        self.transposed.clear();
        self.transposed.resize(keys.columns * self.padded, 0.0);
        keys.transpose_into(&mut self.transposed, self.padded);
    }

    /// The product of each of `rows` with each transposed row, within one head's columns.
    #[inline(always)]
    fn multiply(&mut self, rows: View, head: Range<usize>) -> &mut [f32] {
        self.products.clear();
        self.products.resize(rows.rows * self.padded, 0.0);
        let transposed = View::new(&self.transposed, self.padded).rows(head.clone());
        accumulate(
            &mut self.products,
            self.padded,
            rows.columns(head),
            transposed,
        );
        &mut self.products
    }

    #[inline(always)]
    fn probabilities(&mut self, queries: View, head: Range<usize>, keys: usize) -> View<'_> {
        let (padded, scale) = (self.padded, (head.len() as f32).sqrt().recip());
        for row in self.multiply(queries, head).chunks_exact_mut(padded) {
            for (key, score) in row.iter_mut().enumerate() {
                *score = if (key as i32) < keys as i32 {
                    *score
                } else {
                    f32::NEG_INFINITY
                };
            }
            softmax(row, scale);
        }
        View::new(&self.products, padded).columns(0..keys)
    }
}

pub fn forward(queries: &Tensor, keys_values: &Tensor, layout: &Attention) -> Computed {
    let (rows, width) = queries.dims2()?;
    let (keys, stride) = keys_values.dims2()?;
    ensure!(
        (rows, keys) == (layout.queries.rows(), layout.keys.rows())
            && [width, 2 * width].contains(&stride),
        "the spans do not fit"
    );
    let values = (floats(queries)?, floats(keys_values)?);
    let inputs = Inputs {
        queries: View::new(&values.0, width),
        keys_values: View::new(&values.1, stride),
        layout,
    };
    let mut context = vec![0.0; rows * width];
    let left = &mut context.as_mut_slice();
    let groups = layout.keys.groups(PIECE).into_iter();
    let pieces = groups.map(|spans| (cut(left, layout.queries.cover(&spans).len() * width), spans));
    spread(pieces, |(context, spans)| attend(inputs, spans, context));

    let (queries, keys_values, layout) = (queries.clone(), keys_values.clone(), layout.clone());
    Ok((
        matrix(context, width)?,
        Box::new(move |gradient| backward(&queries, &keys_values, &layout, gradient)),
    ))
}

#[multiversion(targets = "simd")]
fn attend(inputs: Inputs<'_>, spans: Range<usize>, mut context: &mut [f32]) {
    let Inputs {
        queries,
        keys_values,
        layout,
    } = inputs;
    let width = queries.columns;
    let mut scratch = Scratch::default();
    for span in spans {
        let (queries, keys_values) = (
            queries.rows(layout.queries.get(span)),
            keys_values.rows(layout.keys.get(span)),
        );
        let values = keys_values.columns(inputs.value_columns());
        if queries.rows > 0 {
            scratch.transpose(keys_values.columns(0..width));
        }
        for rows in runs(queries.rows, QUERIES) {
            let context = cut(&mut context, rows.len() * width);
            for head in runs(width, width / layout.heads) {
                let probabilities =
                    scratch.probabilities(queries.rows(rows.clone()), head.clone(), values.rows);
                accumulate(
                    &mut context[head.start..],
                    width,
                    probabilities,
                    values.columns(head),
                );
            }
        }
    }
}

fn backward(
    queries: &Tensor,
    keys_values: &Tensor,
    layout: &Attention,
    gradient: &Tensor,
) -> Result<Vec<Tensor>> {
    let (width, stride) = (queries.dim(1)?, keys_values.dim(1)?);
    let (queries, keys_values, gradient) =
        (floats(queries)?, floats(keys_values)?, floats(gradient)?);
    let inputs = Inputs {
        queries: View::new(&queries, width),
        keys_values: View::new(&keys_values, stride),
        layout,
    };
    let gradient = View::new(&gradient, width);
    let (mut grad_queries, mut grad_keys_values) =
        (vec![0.0; queries.len()], vec![0.0; keys_values.len()]);
    let mut left = [&mut grad_queries, &mut grad_keys_values].map(Vec::as_mut_slice);
    let pieces = layout.keys.groups(PIECE / 2).into_iter().map(|spans| {
        let (queries, keys) = (
            layout.queries.cover(&spans).len(),
            layout.keys.cover(&spans).len(),
        );
        (
            spans,
            cut(&mut left[0], queries * width),
            cut(&mut left[1], keys * stride),
        )
    });
    spread(pieces, |(spans, grad_queries, grad_keys_values)| {
        differentiate(inputs, gradient, spans, grad_queries, grad_keys_values);
    });
    Ok(vec![
        matrix(grad_queries, width)?,
        matrix(grad_keys_values, stride)?,
    ])
}

#[multiversion(targets = "simd")]
fn differentiate(
    inputs: Inputs<'_>,
    gradient: View<'_>,
    spans: Range<usize>,
    mut grad_queries: &mut [f32],
    mut grad_keys_values: &mut [f32],
) {
    let Inputs {
        queries,
        keys_values,
        layout,
    } = inputs;
    let (width, stride) = (queries.columns, keys_values.columns);
    let scale = ((width / layout.heads) as f32).sqrt().recip();
    let (mut by_keys, mut by_values) = (Scratch::default(), Scratch::default());
    for span in spans {
        let (queries, gradient) = (
            queries.rows(layout.queries.get(span)),
            gradient.rows(layout.queries.get(span)),
        );
        let keys_values = keys_values.rows(layout.keys.get(span));
        let grad_keys_values = cut(&mut grad_keys_values, keys_values.rows * stride);
        if queries.rows == 0 {
            continue;
        }
        let keys = keys_values.columns(0..width);
        by_keys.transpose(keys);
        by_values.transpose(keys_values.columns(inputs.value_columns()));
        let padded = by_keys.padded;
        for rows in runs(queries.rows, QUERIES) {
            let grad_queries = cut(&mut grad_queries, rows.len() * width);
            let (queries, gradient) = (queries.rows(rows.clone()), gradient.rows(rows));
            for head in runs(width, width / layout.heads) {
                let probabilities = by_keys.probabilities(queries, head.clone(), keys.rows);
                let grad_values =
                    &mut grad_keys_values[inputs.value_columns().start + head.start..];
                accumulate(
                    grad_values,
                    stride,
                    probabilities.transposed(),
                    gradient.columns(head.clone()),
                );

                let grad_scores = by_values.multiply(gradient, head.clone());
                for (row, probabilities) in grad_scores
                    .chunks_exact_mut(padded)
                    .zip(by_keys.products.chunks_exact(padded))
                {
                    let expected = dot(row, probabilities);
                    for (value, probability) in row.iter_mut().zip(probabilities) {
                        *value = (*value - expected) * probability * scale;
                    }
                }
                let grad_scores = View::new(grad_scores, padded).columns(0..keys.rows);
                accumulate(
                    &mut grad_queries[head.start..],
                    width,
                    grad_scores,
                    keys.columns(head.clone()),
                );
                accumulate(
                    &mut grad_keys_values[head.start..],
                    stride,
                    grad_scores.transposed(),
                    queries.columns(head),
                );
            }
        }
    }
}
