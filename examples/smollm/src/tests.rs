use std::collections::HashMap;
use std::sync::Mutex;

use outrigger::Device;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::weights::random;
use crate::{Config, Generator, Weights};

const TINY: Config = Config::TINY;

/// The model as its paper has it, in `f64` and with the file's order of rows. It notes the tensors that it asks for.
#[derive(Default)]
struct Reference(Mutex<HashMap<String, Vec<usize>>>);

impl Reference {
    fn tensor(&self, name: &str, shape: &[usize]) -> Vec<f64> {
        let name = format!("{name}.weight");
        self.0.lock().unwrap().insert(name.clone(), shape.into());
        random(&name, shape).into_iter().map(f64::from).collect()
    }

    fn times(&self, name: &str, rows: usize, x: &[f64]) -> Vec<f64> {
        let matrix = self.tensor(name, &[rows, x.len()]);
        matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let length = (dot(x, x) / x.len() as f64 + 1e-5).sqrt();
        let gains = self.tensor(name, &[x.len()]);
        x.iter()
            .zip(gains)
            .map(|(x, gain)| x * gain / length)
            .collect()
    }

    fn logits(&self, tokens: &[u32]) -> Vec<f64> {
        let (size, head, inner) = (TINY.hidden_size, TINY.head_size(), TINY.intermediate_size);
        let embeddings = self.tensor("model.embed_tokens", &[TINY.vocab_size, size]);
        let row = |&token: &u32| embeddings[token as usize * size..][..size].to_vec();
        let mut all = Vec::from_iter(tokens.iter().map(row));
        for layer in 0..TINY.num_hidden_layers {
            let (name, mut seen) = (|part| format!("model.layers.{layer}.{part}"), Vec::new());
            for (position, x) in all.iter_mut().enumerate() {
                let input = self.norm(&name("input_layernorm"), x);
                let project = |part, rows| self.times(&name(part), rows, &input);
                let queries = rotate(project("self_attn.q_proj", size), position);
                let keys = rotate(project("self_attn.k_proj", TINY.key_size()), position);
                seen.push((keys, project("self_attn.v_proj", TINY.key_size())));
                let mix = |i: usize| {
                    let group =
                        i / head * TINY.num_key_value_heads / TINY.num_attention_heads * head;
                    let score =
                        |keys: &[f64]| dot(&queries[i - i % head..][..head], &keys[group..]);
                    let weights = seen
                        .iter()
                        .map(|(keys, _)| (score(keys) / (head as f64).sqrt()).exp());
                    let values =
                        Vec::from_iter(seen.iter().map(|(_, values)| values[group + i % head]));
                    dot(&Vec::from_iter(weights.clone()), &values) / weights.sum::<f64>()
                };
                let mixed = Vec::from_iter((0..size).map(mix));
                add(x, self.times(&name("self_attn.o_proj"), size, &mixed));

                let input = self.norm(&name("post_attention_layernorm"), x);
                let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"]
                    .map(|part| self.times(&name(part), inner, &input));
                let gated = gate
                    .iter()
                    .zip(up)
                    .map(|(gate, up)| up * gate / (1.0 + (-gate).exp()));
                add(
                    x,
                    self.times(&name("mlp.down_proj"), size, &Vec::from_iter(gated)),
                );
            }
        }
        self.times(
            "lm_head",
            TINY.vocab_size,
            &self.norm("model.norm", &all[all.len() - 1]),
        )
    }

    fn file(&self, ty: Dtype) -> Vec<u8> {
        let shapes = self.0.lock().unwrap();
        let bytes = |(name, shape): (&String, &Vec<usize>)| {
            Vec::from_iter(
                random(name, shape)
                    .iter()
                    .flat_map(|number| number.to_le_bytes()),
            )
        };
        let contents = Vec::from_iter(shapes.iter().map(bytes));
        let tensors = shapes.iter().zip(&contents);
        let views = tensors.map(|((name, shape), bytes)| {
            (name, TensorView::new(ty, shape.clone(), bytes).unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f64], more: Vec<f64>) {
    x.iter_mut().zip(more).for_each(|(x, more)| *x += more);
}

fn rotate(mut x: Vec<f64>, position: usize) -> Vec<f64> {
    let half = TINY.head_size() / 2;
    for head in x.chunks_mut(2 * half) {
        for i in 0..half {
            let (sin, cos) = (position as f64 / 1e5f64.powf(i as f64 / half as f64)).sin_cos();
            let (a, b) = (head[i], head[half + i]);
            (head[i], head[half + i]) = (a * cos - b * sin, a * sin + b * cos);
        }
    }
    x
}

#[test]
fn a_file_gives_the_logits_of_the_plain_formulas() {
    let (reference, tokens) = (Reference::default(), [5, 99, 0, 17, 17]);
    let want = reference.logits(&tokens);
    let weights = Weights::parse(TINY, &reference.file(Dtype::BF16)).unwrap();
    let mut generator = Generator::new(&Device::named("host").unwrap(), weights, 5).unwrap();
    generator.next(&tokens[..3]).unwrap();
    let best = generator.next(&tokens[3..]).unwrap();
    for (got, logit) in generator.logits().unwrap().into_iter().zip(&want) {
        assert!((f64::from(got) - logit).abs() < 1e-4, "{got} {logit}");
        assert!(*logit <= want[best as usize]);
    }
}

#[test]
fn what_the_loops_would_get_wrong_is_refused() {
    let reference = Reference::default();
    reference.logits(&[0]);
    let why = |config, ty| {
        Weights::parse(config, &reference.file(ty))
            .err()
            .unwrap()
            .to_string()
    };
    assert!(why(TINY, Dtype::F16).contains("needs BF16"));
    assert!(
        why(
            Config {
                vocab_size: 7,
                ..TINY
            },
            Dtype::BF16
        )
        .contains("the config says [7, 48]")
    );
    assert!(
        why(
            Config {
                num_hidden_layers: 3,
                ..TINY
            },
            Dtype::BF16
        )
        .contains("no `model.layers.2.")
    );
    let scaled = Config::parse(br#"{"rope_scaling": {"factor": 8}}"#)
        .err()
        .unwrap();
    assert!(scaled.to_string().contains("rope_scaling"));
}
