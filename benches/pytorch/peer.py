"""Times PyTorch or ONNX Runtime on a job that `cargo bench --bench model` wrote to a folder.

Prints the seconds that each variant took, as JSON. Batches are ready as tensors before the clock
starts, whereas Parapet's time includes its tokenising.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from wadbert import Block, Json, Wadbert, inputs_of, loss_of, optimizer_of, take_step

# One bucket pads the most, and several take more calls.
BUCKETS = (1, 4)


def fastest(work: Callable[[], object], job: Json) -> float:
    times = []
    for _ in range(job["rounds"]):
        start = time.perf_counter()
        work()
        if job["device"] == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def batches_of(job: Json, size: int) -> list[list[Json]]:
    return [job["requests"][start : start + size] for start in range(0, len(job["requests"]), size)]


def time_pytorch(model: Wadbert, job: Json, size: int) -> dict[str, float]:
    device, learning = job["device"], job["work"] == "training"
    optimizer = optimizer_of(model.to(device).train(learning), job["rate"])

    def timed(autocast: bool, buckets: int) -> float:
        batches = [
            (
                inputs_of(batch, job["config"], device, buckets),
                torch.tensor([float(request["malicious"]) for request in batch], device=device),
            )
            for batch in batches_of(job, size)
        ]

        def run() -> None:
            for inputs, labels in batches:
                precision = torch.autocast(device, torch.bfloat16, autocast)
                with precision, torch.inference_mode(not learning):
                    votes = model(*inputs)
                if learning:
                    take_step(model, optimizer, loss_of(votes, labels))
                else:
                    votes.cpu()

        return fastest(run, job)

    with torch.no_grad():
        check(model.eval()(*inputs_of(job["requests"][:4], job["config"], device, 2)), job)
    model.train(learning)
    torch.set_float32_matmul_precision("high")
    by_buckets = {buckets: timed(False, buckets) for buckets in BUCKETS}
    buckets = min(BUCKETS, key=by_buckets.__getitem__)
    times = {f"PyTorch f32, {count} buckets": time for count, time in by_buckets.items()}
    # A CPU without bf16 instructions emulates them, many times more slowly.
    has_bf16 = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if has_bf16:
        if not learning:
            # Autocast would narrow every weight again at each call.
            model.bfloat16()
        times["PyTorch bf16"] = timed(learning, buckets)
    for block in model.modules():
        if isinstance(block, Block):
            block.finish = torch.compile(block.finish, dynamic=True)  # type: ignore[method-assign]
    prefers_bf16 = has_bf16 and times["PyTorch bf16"] == min(times.values())
    times["PyTorch compiled"] = timed(prefers_bf16 and learning, buckets)
    return times


def check(votes: torch.Tensor, job: Json) -> None:
    """The peer must give Parapet's scores, or it is not the same model."""
    scores = votes.amax(1).sigmoid().cpu()
    expected = torch.tensor(job["scores"][: len(scores)])
    torch.testing.assert_close(scores, expected, atol=job["tolerance"], rtol=0)


def export(model: Wadbert, job: Json, buckets: int, folder: Path) -> None:
    """Writes the model as it is, after the optimiser for Transformers, and that in int8."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    example = inputs_of(job["requests"][:8], job["config"], buckets=buckets)
    axes = {
        f"input{index}": {axis: f"input{index}_{axis}" for axis in range(tensor.dim())}
        for index, tensor in enumerate(example)
    }
    plain, fused, int8 = (folder / f"{kind}-{buckets}.onnx" for kind in ("f32", "fused", "int8"))
    options = {"input_names": list(axes), "dynamic_axes": axes, "opset_version": 20}
    torch.onnx.export(model.eval(), tuple(example), plain, dynamo=False, **options)
    optimize_model(str(plain), opt_level=0).save_model_to_file(str(fused))
    extra = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(fused, int8, op_types_to_quantize=["MatMul", "Gemm"], extra_options=extra)


def time_onnx_runtime(job: Json, size: int, buckets: int, file: Path) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = job["threads"], 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    used = {given.name for given in session.get_inputs()}
    feeds = [
        {
            name: tensor.numpy()
            for index, tensor in enumerate(inputs_of(batch, job["config"], buckets=buckets))
            if (name := f"input{index}") in used
        }
        for batch in batches_of(job, size)
    ]
    slack = {"tolerance": 0.1} if file.name.startswith("int8") else {}
    check(torch.tensor(session.run(None, feeds[0])[0]), job | slack)
    return fastest(lambda: [session.run(None, feed) for feed in feeds], job)


def main(folder: Path, size: int) -> None:
    job = json.loads((folder / "job.json").read_text())
    torch.set_num_threads(job["threads"])
    load = partial(Wadbert, job["config"], dropout=job["dropout"])
    if job["work"] == "training" or job["device"] == "cuda":
        print(json.dumps(time_pytorch(load(load_file(folder / "model.safetensors")), job, size)))
        return
    times = {}
    # A wide model is several times slower in f32.
    is_wide = job["config"]["channels"]["url"]["encoder"]["width"] > 128
    for buckets in BUCKETS if size > 1 else BUCKETS[:1]:
        if not (folder / f"int8-{buckets}.onnx").exists():
            export(load(load_file(folder / "model.safetensors")), job, buckets, folder)
        for kind in ["int8"] if is_wide else ["f32", "fused", "int8"]:
            file = folder / f"{kind}-{buckets}.onnx"
            times[f"ONNX Runtime {kind}, {buckets} buckets"] = time_onnx_runtime(
                job, size, buckets, file
            )
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
