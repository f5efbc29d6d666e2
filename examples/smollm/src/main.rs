//! Answers a question with SmolLM2, always choosing the likeliest token.

mod hub;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use outrigger::Device;
use smollm::{Config, Generator, Weights};
use tokenizers::{DecodeOptions, EncodeOptions};

/// Answers a question with a small language model, on the best device.
#[derive(Parser)]
struct Arguments {
    /// What to ask
    #[arg(default_value = "Why is the sky blue?")]
    prompt: String,
    /// A name on the Hugging Face hub, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// The most tokens of the answer
    #[arg(long, short = 'n', default_value = "200")]
    length: u32,
    /// Continues the text as it is, and does not frame it as a chat
    #[arg(long)]
    raw: bool,
    /// Prints the numbers of the prompt's tokens and then of the answer's, and goes on after its end
    #[arg(long)]
    numbers: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = hub::folder(&arguments.model)?;
    let [config, tokenizer, weights] = hub::FILES.map(|file| folder.join(file));
    let config = load(&config, Config::parse)?;
    let tokenizer = load(&tokenizer, |bytes| {
        tokenizers::from_bytes(bytes).map_err(|why| anyhow!(why))
    })?;
    let weights = load(&weights, |bytes| Weights::parse(config, bytes))?;

    let text = match arguments.raw {
        true => arguments.prompt,
        false => format!(
            "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
            arguments.prompt
        ),
    };
    let encoded = tokenizer
        .encode(text.as_str(), &EncodeOptions::default())
        .wait();
    let prompt = encoded.map_err(|why| anyhow!(why))?[0].ids().to_vec();
    let (room, most) = (
        prompt.len() + arguments.length as usize,
        config.max_position_embeddings,
    );
    ensure!(!prompt.is_empty(), "the prompt is empty");
    ensure!(
        room <= most,
        "the prompt and the answer may take {room} tokens, and the model's limit is {most}; lower `--length`"
    );

    let dev = Device::open()?;
    let mut generator = Generator::new(&dev, weights, room)?;
    let (mut answer, mut shown, mut start) = (Vec::new(), 0, None);
    let mut out = std::io::stdout();
    while answer.len() < arguments.length as usize {
        let token = generator.next(answer.last().map_or(&prompt, std::slice::from_ref))?;
        answer.push(token);
        start.get_or_insert_with(Instant::now);
        if arguments.numbers {
            continue;
        }
        if token == config.eos_token_id {
            break;
        }
        // A character may take several tokens.
        let text = tokenizer
            .decode(&answer, &DecodeOptions::default())
            .map_err(|why| anyhow!(why))?;
        let whole = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        write!(out, "{}", whole.get(shown..).unwrap_or_default())?;
        out.flush()?;
        shown = shown.max(whole.len());
    }
    let seconds = start.map_or(0.0, |start| start.elapsed().as_secs_f64());
    if arguments.numbers {
        let line = |tokens: &[u32]| Vec::from_iter(tokens.iter().map(u32::to_string)).join(" ");
        write!(out, "{}\n{}", line(&prompt), line(&answer))?;
    }
    writeln!(out)?;
    if answer.len() > 1 {
        eprintln!(
            "{:.1} tokens a second on {}",
            (answer.len() - 1) as f64 / seconds,
            dev.name()
        );
    }
    Ok(())
}

fn load<T>(path: &std::path::Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let read = || parse(&std::fs::read(path)?);
    read().with_context(|| format!("cannot use {}", path.display()))
}
