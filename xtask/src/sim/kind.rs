//! The kinds of stage that are simulated.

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
