//! What makes a loop slower than it might be, told at the user's line.

use outrigger_abi::fault::{Message, Piece};
use serde::Serialize;

use super::{Position, Refusal};

/// A longer message of a panic is cut.
const MESSAGE_LENGTH: usize = 100;
/// How `std` words a failed bounds check.
const OUT_OF_BOUNDS: [&str; 4] = [
    "index out of bounds",
    "range start index",
    "range end index",
    "slice index starts at",
];

#[derive(Serialize)]
pub struct Remark {
    /// `None` if no line of the user's is known.
    pub place: Option<Position>,
    pub topic: Topic,
    pub text: String,
    /// The targets or instruction sets that it holds for, if not for all.
    pub only_on: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Check,
    Gather,
    Obstacle,
}

impl Remark {
    pub fn new(place: Option<Position>, topic: Topic, text: impl Into<String>) -> Self {
        Remark {
            place,
            topic,
            text: text.into(),
            only_on: Vec::new(),
        }
    }

    pub fn only_on(mut self, name: impl ToString) -> Self {
        self.only_on.push(name.to_string());
        self
    }

    /// Whether another adds no more than targets. One call can lead to many obstacles, and the first is the nearest.
    pub fn covers(&self, other: &Remark) -> bool {
        let is_further = [self.topic, other.topic] == [Topic::Obstacle; 2]
            && self.only_on == other.only_on
            && self.place.is_some();
        self.place == other.place && (self.text == other.text || is_further)
    }

    /// For a panic that even the fastest variant tests for.
    pub fn of_check(place: Option<Position>, message: Option<&Message>) -> Self {
        let text = match message.map(words) {
            Some(words) if OUT_OF_BOUNDS.iter().any(|start| words.starts_with(start)) => {
                "a bounds check remains".into()
            }
            Some(words) => {
                let mut letters = words.chars();
                let start = String::from_iter(letters.by_ref().take(MESSAGE_LENGTH));
                let rest = letters.next().map_or("", |_| "...");
                format!("a check remains, for \"{start}{rest}\"")
            }
            None => "a check remains".into(),
        };
        Self::new(place, Topic::Check, text)
    }

    /// `lead` says what is lost, and is followed by the cause.
    pub fn of_refusal(lead: &str, refusal: &Refusal) -> Self {
        let places = refusal.chain.iter().map(|step| &step.place);
        let place = places.rev().find(|place| place.is_own() && place.line != 0);
        let text = format!("{lead}: it {}; {}", refusal.cause, refusal.help);
        Self::new(place.cloned(), Topic::Obstacle, text)
    }

    /// For an obstacle that the build does not warn of.
    pub fn of_obstacle(place: Option<Position>, message: &Message) -> Self {
        let text = format!(
            "a kernel cannot finish an item that gets here: it {}",
            words(message)
        );
        Self::new(place, Topic::Obstacle, text)
    }
}

fn words(message: &Message) -> String {
    let pieces = message.pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text,
        Piece::Value(_) | Piece::Gap => "{}",
    });
    pieces.collect()
}
