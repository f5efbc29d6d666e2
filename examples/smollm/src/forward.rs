//! One token's way through the model. All of it is one batch, so a GPU is waited for once.

use half::bf16;
use outrigger::{Buffer, Device, Error, FastMath, Resident};

use crate::weights::{Config, Layer, Weights};

type Dev = Device<FastMath>;

/// A model on a device, with the tokens that it has seen.
pub struct Generator {
    dev: Dev,
    weights: Resident<Weights>,
    state: State,
    /// For each layer, the keys and then the values of each token.
    caches: Vec<Buffer<f32>>,
}

struct State {
    config: Config,
    /// The number of the token that is on its way.
    position: usize,
    /// For each position, the sine and the cosine by which each pair of a head turns.
    turns: Buffer<(f32, f32)>,
    x: Buffer<f32>,
    /// What the next matrix is multiplied by.
    input: Buffer<f32>,
    /// The queries, the keys and the values.
    projected: Buffer<f32>,
    scores: Buffer<f32>,
    inner: Buffer<f32>,
    logits: Buffer<f32>,
}

impl Generator {
    /// Makes room for so many tokens.
    pub fn new(dev: &Device, weights: Weights, room: usize) -> Result<Self, Error> {
        let (dev, config) = (dev.fast_math(), weights.config);
        let (size, pairs) = (config.hidden_size, config.head_size() / 2);
        let turn = |i: usize| {
            let speed = config
                .rope_theta
                .powf((i % pairs) as f32 / pairs as f32)
                .recip();
            ((i / pairs) as f32 * speed).sin_cos()
        };
        let zeros = |length| dev.buffer(length, 0.0);
        let state = State {
            config,
            position: 0,
            turns: dev.upload(&Vec::from_iter((0..room * pairs).map(turn)))?,
            x: zeros(size)?,
            input: zeros(size)?,
            projected: zeros(size + 2 * config.key_size())?,
            scores: zeros(config.num_attention_heads * room)?,
            inner: zeros(config.intermediate_size)?,
            logits: zeros(config.vocab_size)?,
        };
        let caches = weights
            .layers
            .iter()
            .map(|_| zeros(room * 2 * config.key_size()));
        Ok(Generator {
            caches: caches.collect::<Result<_, _>>()?,
            weights: dev.keep(weights)?,
            state,
            dev,
        })
    }

    /// Forgets the tokens that it has seen.
    pub fn restart(&mut self) {
        self.state.position = 0;
    }

    /// Reads more tokens, and gives the likeliest to follow them.
    ///
    /// # Panics
    ///
    /// If there is no room for them.
    pub fn next(&mut self, tokens: &[u32]) -> Result<u32, Error> {
        let (weights, state) = (&*self.weights, &mut self.state);
        let size = state.config.hidden_size;
        self.dev.batch(|dev| {
            for &token in tokens {
                let embeddings = &weights.embeddings;
                dev.for_each(&mut state.x, |i, x| {
                    *x = embeddings[token as usize * size + i].to_f32()
                })?;
                for (layer, cache) in weights.layers.iter().zip(&mut self.caches) {
                    state.attend(dev, layer, cache)?;
                    state.feed_forward(dev, layer)?;
                }
                state.position += 1;
            }
            state.normalise(dev, &weights.norm)?;
            let output = weights.output.as_ref().unwrap_or(&weights.embeddings);
            multiply(dev, output, &state.input, &mut state.logits)?;
            let logit = |token: usize| (state.logits[token], token as u32);
            let better = |a: (f32, u32), b: (f32, u32)| if b.0 > a.0 { b } else { a };
            Ok(dev
                .reduce(0..state.logits.len(), (0.0, 0), logit, better)?
                .1)
        })
    }

    /// How likely each token was to follow, as a logarithm with some offset.
    pub fn logits(&self) -> Result<Vec<f32>, Error> {
        self.state.logits.to_vec()
    }
}

impl State {
    fn attend(&mut self, dev: &Dev, layer: &Layer, cache: &mut Buffer<f32>) -> Result<(), Error> {
        let Config {
            hidden_size: size,
            num_attention_heads: heads,
            num_key_value_heads: groups,
            ..
        } = self.config;
        let (head_size, key_size, count) = (
            self.config.head_size(),
            self.config.key_size(),
            self.position + 1,
        );
        self.normalise(dev, &layer.attention_norm)?;
        multiply(dev, &layer.attention_in, &self.input, &mut self.projected)?;

        let turns = self
            .turns
            .view(self.position * head_size / 2..count * head_size / 2);
        dev.for_each_chunk(self.projected.view_mut(..size + key_size), 2, |i, pair| {
            let (sin, cos) = turns[i % turns.len()];
            (pair[0], pair[1]) = (pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos);
        })?;
        let (queries, new, stride) = (
            self.projected.view(..size),
            self.projected.view(size..),
            2 * key_size,
        );
        dev.for_each(
            cache.view_mut(self.position * stride..count * stride),
            |i, kept| *kept = new[i],
        )?;

        // Several heads share one's keys and values.
        let (sharing, scale) = (heads / groups, (head_size as f32).sqrt().recip());
        dev.for_each_2d(
            self.scores.view_mut(..heads * count),
            count,
            |token, head, score| {
                let query = &queries[head * head_size..][..head_size];
                let key = &cache[token * stride + head / sharing * head_size..][..head_size];
                *score = scale * query.iter().zip(key).map(|(q, k)| q * k).sum::<f32>();
            },
        )?;
        dev.for_each_tile_1d(
            self.scores.view_mut(..heads * count),
            count,
            |block, mut row| {
                let greatest = block.reduce(0..count, f32::MIN, |token| row[token], f32::max);
                block.for_each(&mut row, |_, score| *score = (*score - greatest).exp());
                let scale = block
                    .reduce(0..count, 0.0, |token| row[token], |a, b| a + b)
                    .recip();
                block.for_each(&mut row, |_, score| *score *= scale);
            },
        )?;
        dev.for_each_2d(&mut self.input, head_size, |i, head, mixed| {
            let column = key_size + head / sharing * head_size + i;
            let share = |token| self.scores[head * count + token] * cache[token * stride + column];
            *mixed = (0..count).map(share).sum();
        })?;
        add_product(dev, &layer.attention_out, &self.input, &mut self.x)
    }

    fn feed_forward(&mut self, dev: &Dev, layer: &Layer) -> Result<(), Error> {
        self.normalise(dev, &layer.norm)?;
        dev.for_each(&mut self.inner, |row, inner| {
            let (gate, up) = (
                dot(&layer.gate, row, &self.input),
                dot(&layer.up, row, &self.input),
            );
            *inner = up * gate / (1.0 + (-gate).exp());
        })?;
        add_product(dev, &layer.down, &self.inner, &mut self.x)
    }

    /// Makes the input of `x`, with a mean square of 1 before the gains.
    fn normalise(&mut self, dev: &Dev, gains: &[bf16]) -> Result<(), Error> {
        let (x, size, epsilon) = (&self.x, self.x.len(), self.config.rms_norm_eps);
        dev.for_each_tile_1d(&mut self.input, size, |block, mut input| {
            let squares = block.reduce(0..size, 0.0, |i| x[i] * x[i], |a, b| a + b);
            let scale = (squares / size as f32 + epsilon).sqrt().recip();
            block.for_each(&mut input, |i, input| {
                *input = x[i] * scale * gains[i].to_f32()
            });
        })
    }
}

fn multiply(
    dev: &Dev,
    matrix: &[bf16],
    x: &Buffer<f32>,
    product: &mut Buffer<f32>,
) -> Result<(), Error> {
    dev.for_each(product, |row, product| *product = dot(matrix, row, x))
}

fn add_product(
    dev: &Dev,
    matrix: &[bf16],
    x: &Buffer<f32>,
    sums: &mut Buffer<f32>,
) -> Result<(), Error> {
    dev.for_each(sums, |row, sum| *sum += dot(matrix, row, x))
}

fn dot(matrix: &[bf16], row: usize, x: &[f32]) -> f32 {
    let row = &matrix[row * x.len()..][..x.len()];
    row.iter()
        .zip(x)
        .map(|(weight, x)| weight.to_f32() * x)
        .sum()
}
