"""Small correct programs for Python's CUDA packages. Usage: outrigger sim -- python3 packages.py CASE"""
# The packages' decorators have no types, and their kernels' annotations are in their own languages.
# mypy: allow-untyped-decorators, disable-error-code="valid-type"

import sys
from typing import Any

import numpy as np

SOURCE = 'extern "C" __global__ void twice(float *v) { v[threadIdx.x] *= 2; }'
X = np.arange(32, dtype=np.float32)


def ok(result: Any) -> Any:
    """The value in an answer of cuda.bindings, which must be a success."""
    assert int(result[0]) == 0, result[0]
    return result[-1]


def small_integers(seed: int, *shape: int) -> Any:
    """Their products and sums are exact in every type."""
    return np.random.default_rng(seed).integers(-3, 4, shape)


def launch(
    image: bytes,
    name: str,
    threads: int,
    shared: int,
    arrays: list[Any],
    nulls: int = 0,
) -> Any:
    """Runs one block on copies of the arrays, and gives the last of them."""
    from cuda.bindings import driver

    ok(driver.cuInit(0))
    ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(0))))
    kernel = ok(
        driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(image)), name.encode())
    )
    buffers = [ok(driver.cuMemAlloc(array.nbytes)) for array in arrays]
    for buffer, array in zip(buffers, arrays):
        ok(driver.cuMemcpyHtoD(buffer, array.ctypes.data, array.nbytes))
    values = (*buffers, *[driver.CUdeviceptr(0)] * nulls)
    ok(
        driver.cuLaunchKernel(
            kernel,
            1,
            1,
            1,
            threads,
            1,
            1,
            shared,
            0,
            (values, (None,) * len(values)),
            0,
        )
    )
    out = np.empty_like(arrays[-1])
    ok(driver.cuMemcpyDtoH(out, buffers[-1], out.nbytes))
    return out


def compile_with_nvrtc() -> bytes:
    from cuda.bindings import driver, nvrtc

    ok(driver.cuInit(0))
    program = ok(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"twice.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=compute_90"]))
    ptx = b" " * int(ok(nvrtc.nvrtcGetPTXSize(program)))
    ok(nvrtc.nvrtcGetPTX(program, ptx))
    return ptx


def nvrtc_alone() -> None:
    assert b".entry twice" in compile_with_nvrtc()


def cuda_bindings() -> None:
    assert (launch(compile_with_nvrtc(), "twice", 32, 0, [X]) == 2 * X).all()


def cuda_core() -> None:
    from cuda import core

    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    program = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
    kernel = program.compile("cubin").get_kernel("twice")
    buffer = device.allocate(X.nbytes, stream=stream)
    pinned = core.LegacyPinnedMemoryResource().allocate(X.nbytes)
    view = np.from_dlpack(pinned).view(np.float32)
    view[:] = X
    buffer.copy_from(pinned, stream=stream)
    builder = stream.create_graph_builder().begin_building()
    core.launch(builder, core.LaunchConfig(grid=1, block=32), kernel, buffer)
    graph = builder.end_building().complete()
    for _ in range(2):
        graph.launch(stream)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    assert (view == 4 * X).all()


def numba() -> None:
    from numba import cuda, float32

    @cuda.jit
    def reverse(v: Any, total: Any) -> None:
        shared = cuda.shared.array(32, float32)
        i = cuda.grid(1)
        shared[i] = v[i]
        cuda.syncthreads()
        v[i] = shared[31 - i]
        cuda.atomic.add(total, 0, v[i])

    v, total = cuda.to_device(X), np.zeros(1)
    reverse[1, 32](v, total)
    assert (v.copy_to_host() == X[::-1]).all() and total[0] == X.sum()

    @cuda.jit
    def mirror(rows: Any) -> None:
        i, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, 6):
            rows[row, i] = rows[row - 1, 95 - i] + 1
            grid.sync()

    rows = np.tile(np.arange(96), (6, 1))
    mirror[3, 32](rows)
    assert (rows[5] == rows[0, ::-1] + 5).all()


def pycuda() -> None:
    import pycuda.autoinit
    from pycuda import compiler, driver, gpuarray

    out = X.copy()
    module = compiler.SourceModule(SOURCE, no_extern_c=True, cache_dir=False)
    module.get_function("twice")(driver.InOut(out), block=(32, 1, 1))
    assert pycuda.autoinit.device.compute_capability() == (9, 0)
    assert (out == 2 * X).all() and gpuarray.sum(
        gpuarray.to_gpu(X) * 3
    ).get() == 3 * X.sum()


def taichi() -> None:
    import taichi as ti

    ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False)
    v = ti.field(ti.f32, 32)
    v.from_numpy(X)

    @ti.kernel
    def mix():  # type: ignore[no-untyped-def]
        ti.loop_config(block_dim=32)
        for i in range(32):
            first = ti.simt.block.SharedArray((32,), ti.f32)
            second = ti.simt.block.SharedArray((32,), ti.f32)
            first[i], second[i] = v[i], 100 * v[i]
            ti.simt.block.sync()
            v[i] = first[31 - i] + second[i]

    mix()
    assert (v.to_numpy() == X[::-1] + 100 * X).all()


def tinygrad() -> None:
    from tinygrad import Device, Tensor, TinyJit

    assert Device.DEFAULT == "CUDA"

    @TinyJit
    def layer(a: Any, b: Any) -> Any:
        return ((a @ b).realize().relu() + 1).realize()

    # From the third call on, it launches a graph with new arguments.
    for seed in range(5):
        a, b = (
            small_integers(2 * seed + i, 64, 64).astype(np.float16) for i in range(2)
        )
        assert (
            layer(Tensor(a).realize(), Tensor(b).realize()).numpy()
            == np.maximum(a @ b, 0) + 1
        ).all()


def triton() -> None:
    """Its launcher needs PyTorch, so this launches what it compiles."""
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    globals()["tl"] = tl

    @triton.jit
    def product(
        a: tl.tensor, b: tl.tensor, c: tl.tensor, TYPE: tl.constexpr, FLIP: tl.constexpr
    ) -> None:
        m, n, k = tl.arange(0, 32), tl.arange(0, 64), tl.arange(0, 32)
        total = tl.load(c + m[:, None] * 64 + n[None, :])
        for start in range(0, 128, 32):
            x = tl.load(a + m[:, None] * 128 + (start + k)[None, :])
            y = tl.load(
                b
                + (
                    (start + k)[:, None] + n[None, :] * 128
                    if FLIP
                    else (start + k)[:, None] * 64 + n[None, :]
                )
            )
            total = tl.dot(x.to(TYPE), y.to(TYPE), total, out_dtype=total.dtype)
        tl.store(c + m[:, None] * 64 + n[None, :], total)

    stored = {
        "fp16": np.float16,
        "fp32": np.float32,
        "fp64": np.float64,
        "i8": np.int8,
        "i32": np.int32,
    }
    a, b, c = (
        small_integers(1, 32, 128),
        small_integers(2, 128, 64),
        small_integers(3, 32, 64),
    )
    seen = ""
    for target, factor, of_factors, of_sum, flip in [
        (80, tl.float16, "fp16", "fp32", False),
        (80, tl.float16, "fp16", "fp16", True),
        (90, tl.float16, "fp16", "fp16", False),
        (80, tl.bfloat16, "fp32", "fp32", False),
        (80, tl.float32, "fp32", "fp32", True),
        (80, tl.float64, "fp64", "fp64", False),
        (80, tl.int8, "i8", "i32", True),
        (89, tl.float8e4nv, "fp16", "fp32", False),
    ]:
        types = {
            "a": f"*{of_factors}",
            "b": f"*{of_factors}",
            "c": f"*{of_sum}",
            "TYPE": "constexpr",
            "FLIP": "constexpr",
        }
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
        source = triton.compiler.ASTSource(
            product, types, {"TYPE": factor, "FLIP": flip}, aligned
        )
        kernel = triton.compile(source, target=GPUTarget("cuda", target, 32))
        arrays = [
            np.ascontiguousarray(x, stored[of_factors]) for x in (a, b.T if flip else b)
        ] + [c.astype(stored[of_sum])]
        seen += kernel.asm["ptx"]
        for image in (kernel.asm["ptx"].encode(), kernel.asm["cubin"]):
            threads = 32 * kernel.metadata.num_warps
            out = launch(
                image, "product", threads, kernel.metadata.shared, arrays, nulls=2
            )
            assert (out == a @ b + c).all(), (target, factor, of_sum)
    for form in (
        "f32.f16.f16.f32",
        "f16.f16.f16.f16",
        ".bf16.bf16",
        ".tf32.tf32",
        ".f64.f64",
        ".s8.s8",
        ".e4m3.e4m3",
    ):
        assert any("mma.sync" in line and form in line for line in seen.splitlines()), (
            form
        )
    assert all(word in seen for word in ("ldmatrix", ".trans", "stmatrix", "cp.async"))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("ok")
