//! The kinds of stage, and of realtime protocol, that are simulated.

/// What `/v1/realtime` speaks.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Realtime {
    #[value(name = "0.30")]
    Segments,
    #[value(name = "0.32")]
    Turns,
    Duplex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StageKind {
    Thinker,
    Talker,
    Code2Wav,
    Diffusion,
}

impl StageKind {
    pub const ALL: [Self; 4] = [Self::Thinker, Self::Talker, Self::Code2Wav, Self::Diffusion];

    pub fn name(self) -> &'static str {
        match self {
            Self::Thinker => "thinker",
            Self::Talker => "talker",
            Self::Code2Wav => "code2wav",
            Self::Diffusion => "diffusion",
        }
    }
}
