//! Multi-head attention within spans.

use anyhow::{Result, ensure};
use candle_core::DType;

use super::backend::launch;
use super::launch::{Argument, Grid, f32s, int, u32s};
use super::memory::{uninit, uninit_like};
use super::{Attention, Computed, Tensor};

/// A head is read four numbers at a time, and its sums fit the registers of a warp.
const HEAD_MULTIPLE: usize = 4;
const LARGEST_HEAD: usize = 128;

/// Inputs whose sizes fit their layout.
struct Inputs {
    queries: Tensor,
    keys_values: Tensor,
    layout: Attention,
    width: usize,
    /// Two numbers for each head of each query, which `attention.cuh` describes.
    saved: Tensor,
}

pub fn forward(queries: &Tensor, keys_values: &Tensor, layout: &Attention) -> Computed {
    let (rows, width) = queries.dims2()?;
    ensure!(
        rows == layout.queries.rows()
            && keys_values.dims2()? == (layout.keys.rows(), 2 * width)
            && layout.queries.count() == layout.keys.count()
            && width.is_multiple_of(HEAD_MULTIPLE * layout.heads)
            && width <= LARGEST_HEAD * layout.heads,
        "the spans or the heads do not fit"
    );
    let inputs = Inputs {
        queries: queries.clone(),
        keys_values: keys_values.clone(),
        layout: layout.clone(),
        width,
        saved: uninit(queries.device(), 2 * rows * layout.heads, DType::F32)?,
    };
    let context = inputs.attend()?;
    let result = context.clone();
    let backward = move |gradient: &Tensor| {
        Ok(vec![
            inputs.attend_back_queries(&context, gradient)?,
            inputs.attend_back_keys(gradient)?,
        ])
    };
    Ok((result, Box::new(backward)))
}

impl Inputs {
    fn attend(&self) -> Result<Tensor> {
        let context = uninit_like(&self.queries)?;
        let own = [self.like_queries(&context)?];
        // SAFETY: the sizes are checked.
        unsafe { self.launch("attend", self.layout.queries.rows(), &own) }?;
        Ok(context)
    }

    fn attend_back_queries(&self, context: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        let grad_queries = uninit_like(&self.queries)?;
        let own = [
            self.like_queries(context)?,
            self.like_queries(gradient)?,
            self.like_queries(&grad_queries)?,
        ];
        // SAFETY: the sizes are checked.
        unsafe { self.launch("attend_back_queries", self.layout.queries.rows(), &own) }?;
        Ok(grad_queries)
    }

    /// Reads what [`Self::attend_back_queries`] has saved.
    fn attend_back_keys(&self, gradient: &Tensor) -> Result<Tensor> {
        let grad_keys_values = uninit_like(&self.keys_values)?;
        let own = [
            self.like_queries(gradient)?,
            f32s(&grad_keys_values, self.keys_values.elem_count())?,
        ];
        // SAFETY: the sizes are checked.
        unsafe { self.launch("attend_back_keys", self.layout.keys.rows(), &own) }?;
        Ok(grad_keys_values)
    }

    fn like_queries<'a>(&self, tensor: &'a Tensor) -> Result<Argument<'a>> {
        f32s(tensor, self.queries.elem_count())
    }

    /// Gives each head of `rows` rows a warp.
    ///
    /// # Safety
    /// `own` must be what the kernel takes after `ATTENTION_INPUTS`.
    unsafe fn launch(&self, name: &'static str, rows: usize, own: &[Argument]) -> Result<()> {
        let (
            device,
            Attention {
                heads,
                queries,
                keys,
            },
        ) = (self.queries.device(), &self.layout);
        let shared = [
            self.like_queries(&self.queries)?,
            f32s(&self.keys_values, 2 * keys.rows() * self.width)?,
            f32s(&self.saved, 2 * queries.rows() * heads)?,
            u32s(queries.on(device)?, keys.count() + 1)?,
            u32s(keys.on(device)?, keys.count() + 1)?,
            int(keys.count())?,
            int(*heads)?,
            int(self.width)?,
        ];
        // SAFETY: the spans cover exactly the rows of their tensors.
        unsafe {
            launch(
                device,
                name,
                Grid::warps(rows * heads),
                &[&shared, own].concat(),
            )
        }
    }
}
