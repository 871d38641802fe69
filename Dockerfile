# docker build -t parapet:0.1.0 .
# docker build -t parapet:0.1.0-cuda --target cuda .

FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

# The last of 13.0: kernels ship as PTX, which needs a driver as new as the toolkit, and nodes on
# the long-term R580 driver stop at 13.0.
FROM nvidia/cuda:13.0.3-devel-ubuntu24.04 AS build-cuda
COPY --from=rust:1.100-trixie /usr/local/rustup /usr/local/rustup
COPY --from=rust:1.100-trixie /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
# For candle's kernels. 80 runs on the A100 and on every later GPU; 90 would run on the H100's generation alone.
ENV CUDA_COMPUTE_CAP=80
WORKDIR /source
COPY . .
RUN cargo build --release --locked --features cuda

# The runtime image has libcudart, libcublas and libcurand. The node supplies the driver, libcuda.
FROM nvidia/cuda:13.0.3-runtime-ubuntu24.04 AS cuda
COPY --from=build-cuda /source/target/release/parapet /usr/local/bin/
RUN ! ldd /usr/local/bin/parapet | grep -vF libcuda.so | grep 'not found'
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/parapet"]

FROM gcr.io/distroless/cc-debian13 AS cpu
COPY --from=build /source/target/release/parapet /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/parapet"]
