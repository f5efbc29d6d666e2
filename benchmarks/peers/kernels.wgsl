// The workloads in WGSL, one invocation for each item. Each uses the inputs from `a` on, in order.
@group(0) @binding(0) var<storage, read_write> out: array<f32>;
@group(0) @binding(1) var<storage> a: array<f32>;
@group(0) @binding(2) var<storage> b: array<f32>;
@group(0) @binding(3) var<storage> c: array<f32>;
@group(0) @binding(4) var<storage> d: array<f32>;

// A dispatch has at most 65,535 groups on an axis, so a long array is taken in rows.
const ROW = 1u << 20u;

@compute @workgroup_size(256)
fn saxpy(@builtin(global_invocation_id) id: vec3u) {
    let i = id.y * ROW + id.x;
    out[i] = 2.5 * a[i] + b[i];
}

@compute @workgroup_size(256)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u) {
    let cr = -2.0 + f32(id.x) * (3.0 / 2048.0);
    let ci = -1.5 + f32(id.y) * (3.0 / 2048.0);
    var zr = 0.0;
    var zi = 0.0;
    var n = 0;
    for (; (n < 256) & (zr * zr + zi * zi <= 4.0); n++) {
        let next = zr * zr - zi * zi + cr;
        zi = 2.0 * zr * zi + ci;
        zr = next;
    }
    out[id.y * 2048u + id.x] = f32(n);
}

fn normal_distribution(x: f32) -> f32 {
    let q = 1.0 / (1.0 + 0.2316419 * abs(x));
    let p = q * (0.31938153 + q * (-0.356563782 + q * (1.781477937 + q * (-1.821255978 + q * 1.330274429))));
    let w = 0.39894228 * exp(-0.5 * x * x) * p;
    return select(w, 1.0 - w, x > 0.0);
}

@compute @workgroup_size(256)
fn black_scholes(@builtin(global_invocation_id) id: vec3u) {
    let i = id.y * ROW + id.x;
    let s = a[i];
    let k = b[i];
    let t = c[i];
    let vt = 0.3 * sqrt(t);
    let d1 = (log(s / k) + 0.065 * t) / vt;
    let n1 = normal_distribution(d1);
    let n2 = normal_distribution(d1 - vt);
    let kd = k * exp(-0.02 * t);
    out[i] = s * n1 - kd * n2;
    out[(1u << 23u) + i] = kd * (1.0 - n2) - s * (1.0 - n1);
}

fn tap(x: i32, y: i32) -> f32 {
    return a[clamp(y, 0, 4095) * 4096 + clamp(x, 0, 4095)];
}

fn row(x: i32, y: i32, weight: f32) -> f32 {
    return weight * 0.0625 * tap(x - 2, y) + weight * 0.25 * tap(x - 1, y) + weight * 0.375 * tap(x, y)
        + weight * 0.25 * tap(x + 1, y) + weight * 0.0625 * tap(x + 2, y);
}

@compute @workgroup_size(256)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    out[y * 4096 + x] = row(x, y - 2, 0.0625) + row(x, y - 1, 0.25) + row(x, y, 0.375) + row(x, y + 1, 0.25)
        + row(x, y + 2, 0.0625);
}

@compute @workgroup_size(256)
fn nbody(@builtin(global_invocation_id) id: vec3u) {
    let own = vec3(a[id.x], b[id.x], c[id.x]);
    var sum = vec3(0.0);
    for (var j = 0u; j < 8192u; j++) {
        let offset = vec3(a[j], b[j], c[j]) - own;
        let inverse = 1.0 / sqrt(dot(offset, offset) + 0.01);
        sum += d[j] * inverse * inverse * inverse * offset;
    }
    out[id.x] = sum.x;
    out[8192u + id.x] = sum.y;
    out[16384u + id.x] = sum.z;
}

@compute @workgroup_size(256)
fn matmul(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var k = 0u; k < 1024u; k++) {
        sum += a[id.y * 1024u + k] * b[k * 1024u + id.x];
    }
    out[id.y * 1024u + id.x] = sum;
}
