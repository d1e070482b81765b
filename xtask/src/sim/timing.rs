//! The timing model: when each stage produces what, for a request served alone. Pure arithmetic.

use super::kind::StageKind;
use super::pipeline::Pipeline;

const PREFILL_MS: f64 = 30.0;
const PREFILL_MS_PER_TOKEN: f64 = 0.02;
const TOKEN_MS: f64 = 10.0;
const FIRST_FRAME_MS: f64 = 45.0;
const FRAME_MS: f64 = 7.0;
const DECODE_MS: f64 = 20.0;
const DECODE_MS_PER_FRAME: f64 = 0.5;
const PICTURE_MS: f64 = 20.0;
const DENOISE_MS_PER_PIXEL: f64 = 8.0 / (512.0 * 512.0);
/// A video model compresses time, so a frame costs less than an image.
const VIDEO_FRAMES_PER_IMAGE: usize = 16;

/// What a request asks for.
#[derive(Clone, Default)]
pub struct Work {
    pub prompt_tokens: usize,
    pub text_tokens: usize,
    /// What its audio says.
    pub spoken: String,
    /// Codec frames of 80 ms.
    pub audio_frames: usize,
    pub first_chunk_frames: Option<usize>,
    pub canvas: Option<Canvas>,
    /// A token limit ended the output.
    pub truncated: bool,
    pub streams: bool,
    /// The frames that speech would run to if it missed its end token.
    pub most_frames: usize,
}

#[derive(Clone, Copy)]
pub struct Canvas {
    pub width: u32,
    pub height: u32,
    pub denoise_steps: u32,
    pub count: usize,
    pub video_frames: Option<usize>,
}

impl Work {
    /// From the speech route, where no text is written.
    pub fn is_speech(&self) -> bool {
        self.text_tokens == 0 && self.canvas.is_none()
    }

    pub fn finish_reason(&self) -> &'static str {
        if self.truncated { "length" } else { "stop" }
    }
}

impl Canvas {
    pub fn pixels(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }
}

/// One output of one stage.
#[derive(Clone, Copy)]
pub struct Step {
    pub at_ms: f64,
    pub kind: StageKind,
    /// Tokens, codec frames or images.
    pub units: usize,
    pub ends_stage: bool,
}

/// Every step of a request, in order of time.
pub fn plan(pipeline: &Pipeline, work: &Work) -> Vec<Step> {
    let slowness = |kind| pipeline.stage(kind).map_or(0.0, |stage| stage.slowness);
    if let Some(canvas) = &work.canvas {
        let at_ms = paint_ms(canvas) * slowness(StageKind::Diffusion);
        return vec![Step {
            at_ms,
            kind: StageKind::Diffusion,
            units: canvas.count,
            ends_stage: true,
        }];
    }
    let tokens = token_times(work, slowness(StageKind::Thinker));
    let frames = frame_times(work, &tokens, pipeline.async_chunk, slowness(StageKind::Talker));
    let chunks = chunk_times(&chunk_sizes(pipeline, work), &frames, slowness(StageKind::Code2Wav));

    let mut steps = Vec::new();
    let mut add = |kind, outputs: Vec<(f64, usize)>| {
        let count = outputs.len();
        for (index, (at_ms, units)) in outputs.into_iter().enumerate() {
            steps.push(Step { at_ms, kind, units, ends_stage: index + 1 == count });
        }
    };
    if pipeline.stage(StageKind::Thinker).is_some() {
        add(StageKind::Thinker, tokens.iter().map(|&at| (at, work.text_tokens.min(1))).collect());
    }
    add(StageKind::Talker, frames.iter().map(|&at| (at, 1)).collect());
    add(StageKind::Code2Wav, chunks);
    steps.sort_by(|a, b| a.at_ms.total_cmp(&b.at_ms));
    steps
}

/// How much longer each step takes while `running` requests share the stages.
pub fn batch_slowness(running: usize) -> f64 {
    1.0 + 0.03 * (running.max(1) as f64).log2()
}

/// For speech the thinker only reads the text, which counts as one output.
fn token_times(work: &Work, slowness: f64) -> Vec<f64> {
    let prefill = PREFILL_MS + PREFILL_MS_PER_TOKEN * work.prompt_tokens as f64;
    let time = |index| (prefill + TOKEN_MS * index as f64) * slowness;
    (0..work.text_tokens.max(1)).map(time).collect()
}

/// The talker cannot speak a token before it exists, and without chunking waits for them all.
fn frame_times(work: &Work, tokens: &[f64], async_chunk: bool, slowness: f64) -> Vec<f64> {
    let mut now = 0.0_f64;
    let time = |index: usize| {
        let follows_text = async_chunk && index + 1 < work.audio_frames;
        let token =
            if follows_text { index * tokens.len() / work.audio_frames } else { tokens.len() - 1 };
        now =
            now.max(tokens[token]) + slowness * if index == 0 { FIRST_FRAME_MS } else { FRAME_MS };
        now
    };
    (0..work.audio_frames).map(time).collect()
}

fn chunk_sizes(pipeline: &Pipeline, work: &Work) -> Vec<usize> {
    let configured = &pipeline.chunk_frames;
    let (mut sizes, mut left) = (Vec::new(), work.audio_frames);
    while left > 0 {
        let wanted = match work.first_chunk_frames {
            _ if !pipeline.async_chunk => left,
            Some(frames) if sizes.is_empty() && frames > 0 => frames,
            _ => configured[sizes.len().min(configured.len() - 1)],
        };
        sizes.push(wanted.min(left));
        left -= wanted.min(left);
    }
    sizes
}

fn chunk_times(sizes: &[usize], frames: &[f64], slowness: f64) -> Vec<(f64, usize)> {
    let (mut now, mut decoded) = (0.0_f64, 0);
    let time = |&size: &usize| {
        decoded += size;
        let decode = DECODE_MS + DECODE_MS_PER_FRAME * size as f64;
        now = now.max(frames[decoded - 1]) + decode * slowness;
        (now, size)
    };
    sizes.iter().map(time).collect()
}

fn paint_ms(canvas: &Canvas) -> f64 {
    let images = canvas.count * canvas.video_frames.unwrap_or(1).div_ceil(VIDEO_FRAMES_PER_IMAGE);
    let pixel_steps = canvas.pixels() as f64 * images as f64 * f64::from(canvas.denoise_steps);
    PICTURE_MS + DENOISE_MS_PER_PIXEL * pixel_steps
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::sim::Options;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        options: Options,
    }

    /// The times and sizes of one stage's outputs, to the microsecond.
    fn outputs(flags: &str, work: &Work, kind: StageKind) -> Vec<(f64, usize)> {
        let configs = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/stage-configs");
        let words = flags.split_whitespace().map(|word| word.replace("CONFIGS", configs));
        let flags = Flags::parse_from(["sim".to_owned()].into_iter().chain(words));
        let steps = plan(&Pipeline::new(&flags.options).unwrap(), work);
        assert!(steps.is_sorted_by_key(|step| step.at_ms));
        let of_stage = steps.iter().filter(|step| step.kind == kind);
        of_stage.map(|step| ((step.at_ms * 1e3).round() / 1e3, step.units)).collect()
    }

    fn speech(flags: &str) -> Vec<(f64, usize)> {
        outputs(flags, &Work { audio_frames: 38, ..Work::default() }, StageKind::Code2Wav)
    }

    #[test]
    fn a_chunk_leaves_once_its_last_frame_is_decoded() {
        // 30 to read, 45 + 7 a frame to speak, 20 + 0.5 a frame to decode.
        assert_eq!(speech(""), [(118.0, 4), (303.5, 25), (358.5, 9)]);
    }

    #[test]
    fn without_chunking_all_audio_comes_last() {
        assert_eq!(speech("--no-async-chunk"), [(373.0, 38)]);
    }

    #[test]
    fn the_slow_demo_more_than_doubles_time_to_first_audio() {
        assert_eq!(speech("--stage-config CONFIGS/demo.yaml")[0], (118.0, 4));
        assert_eq!(speech("--stage-config CONFIGS/demo-slow.yaml")[0], (275.5, 25));
    }

    #[test]
    fn speed_slowdowns_and_eager_mode_scale_their_stages() {
        assert_eq!(speech("--speed 2")[0].0, 59.0);
        assert_eq!(speech("--slowdown 2 --slowdown 1.5")[0].0, 354.0);
        assert_eq!(speech("--slowdown talker=2")[0].0, 118.0 + 66.0);
        assert_eq!(speech(r#"--stage-overrides {"0":{"enforce_eager":true}}"#)[0].0, 118.0 + 18.0);
    }

    #[test]
    fn the_talker_never_gets_ahead_of_the_text() {
        let work = Work { prompt_tokens: 100, text_tokens: 2, audio_frames: 4, ..Work::default() };
        let times = |flags, kind| -> Vec<f64> {
            outputs(flags, &work, kind).into_iter().map(|(at, _)| at).collect()
        };
        assert_eq!(times("", StageKind::Thinker), [32.0, 42.0]);
        assert_eq!(times("--slowdown talker=9", StageKind::Thinker), [32.0, 42.0]);
        assert_eq!(times("--slowdown thinker=10", StageKind::Talker), [365.0, 372.0, 427.0, 434.0]);
        assert_eq!(times("--no-async-chunk", StageKind::Talker), [87.0, 94.0, 101.0, 108.0]);
    }

    #[test]
    fn a_request_can_choose_its_first_chunk() {
        let work = Work { audio_frames: 30, first_chunk_frames: Some(1), ..Work::default() };
        assert_eq!(outputs("", &work, StageKind::Code2Wav), [(95.5, 1), (282.5, 25), (304.5, 4)]);
    }

    #[test]
    fn pictures_cost_by_pixels_and_steps() {
        let canvas =
            Canvas { width: 1024, height: 512, denoise_steps: 10, count: 2, video_frames: None };
        let work = Work { canvas: Some(canvas), ..Work::default() };
        assert_eq!(outputs("", &work, StageKind::Diffusion), [(340.0, 2)]);
    }

    #[test]
    fn each_doubling_of_the_batch_costs_three_percent() {
        assert_eq!([1, 4].map(batch_slowness), [1.0, 1.06]);
    }
}
