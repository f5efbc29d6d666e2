//! A model's sizes and numbers, laid out for the loops.

use anyhow::{Context, Result, ensure};
use half::bf16;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

/// What is needed of `config.json`.
#[derive(Clone, Copy, Deserialize)]
#[allow(missing_docs)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
    pub eos_token_id: u32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

impl Config {
    /// The sizes of SmolLM2-135M.
    pub const SMOL: Config = Config {
        hidden_size: 576,
        intermediate_size: 1536,
        num_hidden_layers: 30,
        num_attention_heads: 9,
        num_key_value_heads: 3,
        vocab_size: 49_152,
        max_position_embeddings: 8192,
        rms_norm_eps: 1e-5,
        rope_theta: 100_000.0,
        eos_token_id: 2,
        tie_word_embeddings: true,
    };

    /// Sizes for tests.
    pub const TINY: Config = Config {
        hidden_size: 48,
        intermediate_size: 72,
        num_hidden_layers: 2,
        num_attention_heads: 4,
        num_key_value_heads: 2,
        vocab_size: 100,
        tie_word_embeddings: false,
        ..Config::SMOL
    };

    /// Reads `config.json`, and refuses a model that the loops would get wrong.
    pub fn parse(text: &[u8]) -> Result<Self> {
        use serde_json::{Value, json};
        let all: Value = serde_json::from_slice(text)?;
        for (key, wanted) in [
            ("model_type", json!("llama")),
            ("hidden_act", json!("silu")),
            ("attention_bias", json!(false)),
            ("mlp_bias", json!(false)),
            ("rope_interleaved", json!(false)),
            ("rope_scaling", Value::Null),
        ] {
            let found = all.get(key).unwrap_or(&wanted);
            ensure!(
                *found == wanted,
                "`{key}` is {found}, and this example needs {wanted}"
            );
        }
        let config: Config = serde_json::from_value(all)?;
        let (heads, groups) = (config.num_attention_heads, config.num_key_value_heads);
        let sizes = [
            config.hidden_size,
            config.intermediate_size,
            config.vocab_size,
            heads,
            groups,
        ];
        ensure!(
            sizes.iter().all(|size| (1..1 << 24).contains(size))
                && heads.is_multiple_of(groups)
                && config.hidden_size.is_multiple_of(2 * heads),
            "its sizes do not fit together"
        );
        Ok(config)
    }

    pub(crate) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// The length of a token's keys, and of its values.
    pub(crate) fn key_size(&self) -> usize {
        self.head_size() * self.num_key_value_heads
    }
}

/// Each matrix has one row for each of its results.
pub struct Weights {
    pub(crate) config: Config,
    pub(crate) embeddings: Vec<bf16>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) norm: Vec<bf16>,
    /// Unless the embeddings serve for that too.
    pub(crate) output: Option<Vec<bf16>>,
}

pub(crate) struct Layer {
    pub attention_norm: Vec<bf16>,
    /// The rows for the queries, the keys and the values. Those that rotate together are neighbours.
    pub attention_in: Vec<bf16>,
    pub attention_out: Vec<bf16>,
    pub norm: Vec<bf16>,
    pub gate: Vec<bf16>,
    pub up: Vec<bf16>,
    pub down: Vec<bf16>,
}

impl Weights {
    /// Reads the contents of `model.safetensors`.
    pub fn parse(config: Config, file: &[u8]) -> Result<Self> {
        let tensors = SafeTensors::deserialize(file)?;
        Self::gather(config, |name, shape| {
            let tensor = tensors
                .tensor(name)
                .with_context(|| format!("it has no `{name}`"))?;
            let (ty, found) = (tensor.dtype(), tensor.shape());
            ensure!(
                ty == Dtype::BF16,
                "`{name}` is {ty}, and this example needs BF16"
            );
            ensure!(
                found == shape,
                "`{name}` has the shape {found:?}, and the config says {shape:?}"
            );
            let numbers = tensor.data().as_chunks().0.iter();
            Ok(numbers.map(|&bytes| bf16::from_le_bytes(bytes)).collect())
        })
    }

    /// A model that talks nonsense, but always the same.
    pub fn random(config: Config) -> Self {
        Self::gather(config, |name, shape| Ok(random(name, shape))).expect("no tensor is missing")
    }

    fn gather(
        config: Config,
        tensor: impl Fn(&str, &[usize]) -> Result<Vec<bf16>>,
    ) -> Result<Self> {
        let (size, inner, keys) = (
            config.hidden_size,
            config.intermediate_size,
            config.key_size(),
        );
        let layer = |number: usize| {
            let own = |name: &str, shape: &[usize]| {
                tensor(&format!("model.layers.{number}.{name}.weight"), shape)
            };
            let attention_in = [
                pair_up(&own("self_attn.q_proj", &[size, size])?, &config),
                pair_up(&own("self_attn.k_proj", &[keys, size])?, &config),
                own("self_attn.v_proj", &[keys, size])?,
            ];
            Ok(Layer {
                attention_norm: own("input_layernorm", &[size])?,
                attention_in: attention_in.concat(),
                attention_out: own("self_attn.o_proj", &[size, size])?,
                norm: own("post_attention_layernorm", &[size])?,
                gate: own("mlp.gate_proj", &[inner, size])?,
                up: own("mlp.up_proj", &[inner, size])?,
                down: own("mlp.down_proj", &[size, inner])?,
            })
        };
        let words = [config.vocab_size, size];
        Ok(Weights {
            config,
            embeddings: tensor("model.embed_tokens.weight", &words)?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            norm: tensor("model.norm.weight", &[size])?,
            output: (!config.tie_word_embeddings)
                .then(|| tensor("lm_head.weight", &words))
                .transpose()?,
        })
    }
}

/// The file pairs each row of a head's first half with one of its second. Queries and keys only meet in dot products, so
/// their order is free.
fn pair_up(matrix: &[bf16], config: &Config) -> Vec<bf16> {
    let size = config.hidden_size;
    let heads = matrix.chunks(config.head_size() * size);
    let pairs = heads.flat_map(|head| {
        let (first, second) = head.split_at(head.len() / 2);
        first.chunks(size).zip(second.chunks(size))
    });
    pairs
        .flat_map(|(first, second)| first.iter().chain(second))
        .copied()
        .collect()
}

/// Numbers that keep a vector's length, and depend only on the tensor's name.
pub(crate) fn random(name: &str, shape: &[usize]) -> Vec<bf16> {
    let next = |state: u32, more: u32| {
        (state ^ more)
            .wrapping_mul(747_796_405)
            .wrapping_add(2_891_336_453)
    };
    let mut state = name.bytes().map(u32::from).fold(0, next);
    let (middle, spread) = match *shape {
        [_, columns] => (0.0, (3.0 / columns as f32).sqrt()),
        _ => (1.0, 0.25),
    };
    let number = |_| {
        state = next(state, state >> 16);
        bf16::from_f32(middle + spread * state.cast_signed() as f32 / 2f32.powi(31))
    };
    (0..shape.iter().product()).map(number).collect()
}
