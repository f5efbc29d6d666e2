"""Halide pipelines on its CUDA target, compared with NumPy."""

import halide as hl
import numpy as np

TARGET = hl.Target("host-cuda-cuda_capability_80")
IMAGE = np.random.default_rng(1).integers(0, 256, (50, 70), dtype=np.uint8)
x, y, xo, yo, xi, yi = (hl.Var(name) for name in "x y xo yo xi yi".split())


def blur_through_shared_memory() -> None:
    image = hl.Buffer(IMAGE)
    rows, blur = hl.Func("rows"), hl.Func("blur")
    rows[x, y] = hl.u16(image[x, y]) + image[x + 1, y] + image[x + 2, y]
    blur[x, y] = (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) / 9
    blur.gpu_tile(x, y, xo, yo, xi, yi, 16, 8, hl.TailStrategy.GuardWithIf)
    rows.compute_at(blur, xo).store_in(hl.MemoryType.GPUShared).gpu_threads(x, y)
    result = blur.realize([68, 48], TARGET)
    result.copy_to_host()
    windows = np.lib.stride_tricks.sliding_window_view(IMAGE, (3, 3))
    np.testing.assert_array_equal(result, windows.sum(axis=(2, 3)) // 9)


def histogram_with_atomics() -> None:
    image = hl.Buffer(IMAGE)
    counts, r = hl.Func("counts"), hl.RDom([(0, 70), (0, 50)])
    counts[x] = 0
    counts[hl.i32(image[r.x, r.y])] += 1
    counts.gpu_tile(x, xo, xi, 64)
    counts.update().atomic().gpu_blocks(r.y).gpu_threads(r.x)
    result = counts.realize([256], TARGET)
    result.copy_to_host()
    np.testing.assert_array_equal(result, np.bincount(IMAGE.ravel(), minlength=256))


def library_math() -> None:
    wave, angle = hl.Func("wave"), hl.f32(x) / 8
    wave[x] = hl.sin(angle) * hl.exp(-angle / 50) + hl.sqrt(angle)
    wave.gpu_tile(x, xo, xi, 128).vectorize(xi, 4)
    result = wave.realize([1000], TARGET)
    result.copy_to_host()
    angles = np.arange(1000) / 8
    expected = np.sin(angles) * np.exp(-angles / 50) + np.sqrt(angles)
    np.testing.assert_allclose(result, expected, atol=1e-4)


blur_through_shared_memory()
histogram_with_atomics()
library_math()
print("ok")
