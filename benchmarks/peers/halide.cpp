// The workloads in Halide, with hand-made schedules, compiled for the host when the program starts.
#include "Halide.h"
#include "protocol.h"

using namespace Halide;

static const Target target = get_jit_target_from_environment();
static const int V = target.natural_vector_size<float>();
static const Var x, y, xo, yo, xi, yi;

static Buffer<float> data(std::vector<int> shape, uint32_t seed, float low, float span) {
    return Buffer<float>(input(size_t(shape[0]) * (shape.size() > 1 ? shape[1] : 1), seed, low, span), shape);
}

static Func saxpy(int n) {
    Func out;
    out(x) = 2.5f * data({n}, 1, 0, 1)(x) + data({n}, 2, 0, 1)(x);
    return out.split(x, xo, xi, 1 << 18).parallel(xo).vectorize(xi, V);
}

// Halide has no loop exit that depends on data, so every pixel takes all 256 steps.
static Func mandelbrot(int n) {
    Expr cr = cast<float>(x) * (3.0f / n) - 2, ci = cast<float>(y) * (3.0f / n) - 1.5f;
    Func z, out;
    RDom r(0, 256);
    z(x, y) = Tuple(0.0f, 0.0f, 0);
    Expr zr = z(x, y)[0], zi = z(x, y)[1], steps = z(x, y)[2], live = zr * zr + zi * zi <= 4;
    z(x, y) = Tuple(select(live, zr * zr - zi * zi + cr, zr), select(live, 2 * zr * zi + ci, zi), select(live, r.x + 1, steps));
    out(x, y) = cast<float>(z(x, y)[2]);
    out.split(x, xo, xi, 4 * V).vectorize(xi).parallel(y, 8);
    z.compute_at(out, xo).vectorize(x).update().reorder(x, r.x).vectorize(x);
    return out;
}

static Expr normal_distribution(Expr d) {
    Expr q = 1 / (1 + 0.2316419f * abs(d)), p = q * 1.330274429f;
    for (float c : {-1.821255978f, 1.781477937f, -0.356563782f, 0.31938153f}) p = q * (c + p);
    Expr w = 0.39894228f * exp(-0.5f * d * d) * p;
    return select(d > 0, 1 - w, w);
}

static Func black_scholes(int n) {
    Expr s = data({n}, 3, 16, 32)(x), k = data({n}, 4, 16, 32)(x), t = data({n}, 5, 0.25f, 4)(x);
    Expr vt = 0.3f * sqrt(t), d1 = (log(s / k) + 0.065f * t) / vt;
    Expr n1 = normal_distribution(d1), n2 = normal_distribution(d1 - vt), kd = k * exp(-0.02f * t);
    Func out;
    out(x) = Tuple(s * n1 - kd * n2, kd * (1 - n2) - s * (1 - n1));
    return out.split(x, xo, xi, 1 << 16).parallel(xo).vectorize(xi, V);
}

static Func blur(int n) {
    const float weights[] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
    Func clamped = BoundaryConditions::repeat_edge(data({n, n}, 6, 0, 1)), out;
    Expr total = 0.0f;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++) total += weights[j] * weights[i] * clamped(x + i - 2, y + j - 2);
    out(x, y) = total;
    return out.vectorize(x, V).parallel(y, 64);
}

static Func nbody(int n) {
    Func acc, out;
    RDom j(0, n);
    auto distance = [&](uint32_t seed) {
        Buffer<float> position = data({n}, seed, -1, 2);
        return position(j) - position(x);
    };
    Expr dx = distance(7), dy = distance(8), dz = distance(9);
    Expr inverse = 1 / sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    Expr pull = data({n}, 10, 0.5f, 1)(j) * inverse * inverse * inverse;
    acc(x) = Tuple(0.0f, 0.0f, 0.0f);
    acc(x) = Tuple(acc(x)[0] + pull * dx, acc(x)[1] + pull * dy, acc(x)[2] + pull * dz);
    out(x) = acc(x);
    out.split(x, xo, xi, 2 * V).vectorize(xi).parallel(xo);
    acc.compute_at(out, xo).vectorize(x).update().reorder(x, j.x).vectorize(x);
    return out;
}

// The algorithm is the plain one. The schedule keeps a tile of outputs in registers.
static Func matmul(int n) {
    Func acc, out;
    RDom k(0, n);
    acc(x, y) = 0.0f;
    acc(x, y) += data({n, n}, 11, -1, 2)(k, y) * data({n, n}, 12, -1, 2)(x, k);
    out(x, y) = acc(x, y);
    out.tile(x, y, xo, yo, xi, yi, (V == 16 ? 4 : 2) * V, 4).vectorize(xi).unroll(yi).reorder(xi, yi, yo, xo).parallel(xo);
    acc.compute_at(out, yo).vectorize(x).unroll(y).update().reorder(x, y, k.x).vectorize(x).unroll(y);
    return out;
}

int main(int argc, char **argv) {
    const std::map<std::string, std::pair<Func (*)(int), int>> workloads = {
        {"saxpy", {saxpy, 1 << 25}}, {"mandelbrot", {mandelbrot, 2048}}, {"black_scholes", {black_scholes, 1 << 23}},
        {"blur", {blur, 4096}},      {"blur_naive", {blur, 4096}},       {"nbody", {nbody, 8192}},
        {"matmul", {matmul, 1024}},
    };
    std::string name = argv[argc - 1];
    auto [define, n] = workloads.at(name);
    Func func = define(n);
    for (Var axis : func.args()) func.bound(axis, 0, n);
    size_t each = func.dimensions() == 1 ? n : size_t(n) * n, length = each * func.outputs();
    float *out = array(length);
    std::vector<Buffer<>> parts;
    for (size_t start = 0; start < length; start += each)
        parts.push_back(Buffer<float>(out + start, std::vector<int>(func.dimensions(), n)));
    Callable kernel = func.compile_to_callable({}, target);
    serve(name, out, length, [&] {
        if (parts.size() == 1) kernel(parts[0]);
        else if (parts.size() == 2) kernel(parts[0], parts[1]);
        else kernel(parts[0], parts[1], parts[2]);
    });
}
