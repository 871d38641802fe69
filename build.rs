//! Compiles the CUDA kernels to PTX, which the driver builds for whichever card it finds.

use std::env;
use std::path::Path;
use std::process::Command;

const KERNELS: &str = "src/nn/cuda/kernels";

fn main() {
    println!("cargo::rerun-if-changed={KERNELS}");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let output = Path::new(&env::var("OUT_DIR").expect("Cargo sets this")).join("kernels.ptx");
    let status = Command::new(env::var("NVCC").unwrap_or_else(|_| "nvcc".into()))
        .args(["--ptx", "-O3", "--Werror=all-warnings"])
        // The A100, the first card with bf16. Every later one can run its PTX.
        .arg("--gpu-architecture=compute_80")
        .arg(format!("{KERNELS}/all.cu"))
        .arg("-o")
        .arg(output)
        .status()
        .expect("the cuda feature needs nvcc on the PATH, or named by NVCC");
    assert!(status.success(), "nvcc could not compile the kernels");
}
