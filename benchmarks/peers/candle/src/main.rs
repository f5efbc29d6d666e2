//! `candle-peer FOLDER TYPE COUNT TOKEN...` prints the COUNT greedy tokens that follow, and then how many it made in a second.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [folder, ty, count, prompt @ ..] = &arguments[..] else {
        bail!("usage: candle-peer FOLDER TYPE COUNT TOKEN...");
    };
    let (folder, device) = (PathBuf::from(folder), Device::Cpu);
    let (ty, count): (DType, usize) = (ty.parse()?, count.parse()?);
    let mut input: Vec<u32> = prompt
        .iter()
        .map(|token| token.parse())
        .collect::<Result<_, _>>()?;

    let config: LlamaConfig = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    let config = config.into_config(false);
    let weights = std::fs::read(folder.join("model.safetensors"))?;
    let model = Llama::load(
        VarBuilder::from_buffered_safetensors(weights, ty, &device)?,
        &config,
    )?;
    let mut cache = Cache::new(true, ty, &config, &device)?;

    let (mut position, mut tokens, mut start) = (0, Vec::new(), None);
    for _ in 0..count {
        let batch = Tensor::new(&input[..], &device)?.unsqueeze(0)?;
        let logits = model.forward(&batch, position, &mut cache)?;
        position += input.len();
        input = logits.argmax(1)?.to_vec1()?;
        tokens.push(input[0].to_string());
        start.get_or_insert_with(Instant::now);
    }
    let seconds = start.map_or(0.0, |start| start.elapsed().as_secs_f64());
    println!("{}\n{:.1}", tokens.join(" "), (count - 1) as f64 / seconds);
    Ok(())
}
