"""Stand-ins for vLLM-Omni's stage processes: fixed waits, made-up tokens, a tone, flat pictures.

In a stage's `env`, STUB_SLOWDOWN multiplies its waits, and STUB_FAIL_AFTER fails each request after
that many outputs. STUB_SLOWDOWN_FILE names a file with a further factor, read for each request.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from vllm.v1.engine import EngineCoreEvent, EngineCoreEventType, FinishReason
from vllm.v1.metrics.stats import PrefillStats, SchedulerStats
from vllm_omni.engine import OmniEngineCoreOutput, OmniEngineCoreOutputs, OmniEngineCoreRequest
from vllm_omni.outputs import OmniRequestOutput

PREFILL_S = 0.030
TOKEN_S = 0.010
FRAME_S = 0.008
DECODE_S = 0.010
DENOISE_STEP_S = 0.010

SAMPLE_RATE = 24000
FRAME_SAMPLES = 1920
FRAMES_PER_TOKEN = 4
CHARACTERS_PER_FRAME = 1.25
REPLY = " The gate compares each run with a baseline, and says which stage got slower."

# What a stage has passed on, by request. None ends a reply.
Link = defaultdict[str, asyncio.Queue[int | None]]
Inputs = asyncio.Queue[OmniEngineCoreRequest]
Step = dict[str, Any]


class Stage:
    """What the orchestrator expects of any stage."""

    def __init__(self, metadata: Any) -> None:
        vars(self).update(vars(metadata))
        self.tasks: dict[str, asyncio.Task[None]] = {}
        env = metadata.runtime_cfg.env or {}
        self.slowdown = float(env.get("STUB_SLOWDOWN", 1))
        self.slowdown_file = env.get("STUB_SLOWDOWN_FILE")
        self.from_file = 1.0
        self.fail_after = int(env.get("STUB_FAIL_AFTER", -1))

    def begin(self, request_id: str, job: Coroutine[None, None, None]) -> None:
        if self.slowdown_file:
            self.from_file = float(Path(self.slowdown_file).read_text())
        self.tasks[request_id] = asyncio.create_task(job)

    async def work(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self.slowdown * self.from_file)

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            if task := self.tasks.pop(request_id, None):
                task.cancel()

    async def collective_rpc_async(self, *args: Any, **kwargs: Any) -> list[None]:
        return [None]

    def check_health(self) -> None:
        pass

    def shutdown(self) -> None:
        pass


class TokenStage(Stage):
    """A stage that would be a vLLM engine. Subclasses say what one reply consists of."""

    def __init__(self, metadata: Any, before: "TokenStage | None") -> None:
        super().__init__(metadata)
        self.before = before
        self.link: Link = defaultdict(asyncio.Queue)
        self.fed: dict[str, float] = {}
        self.inputs: dict[str, Inputs] = {}
        self.ended: set[str] = set()
        self.outputs: asyncio.Queue[OmniEngineCoreOutput] = asyncio.Queue()

    def reply(self, request: OmniEngineCoreRequest) -> AsyncIterator[Step]:
        raise NotImplementedError

    async def add_request_async(self, request: OmniEngineCoreRequest) -> None:
        request_id = request.request_id
        if request_id not in self.tasks:
            self.inputs[request_id] = asyncio.Queue()
            self.begin(request_id, self.serve(request_id, self.inputs[request_id]))
        self.inputs[request_id].put_nowait(request)
        if not request.resumable:
            self.ended.add(request_id)

    async def serve(self, request_id: str, inputs: Inputs) -> None:
        """/v1/realtime sends a resumable input for each segment, and then one that is not."""
        try:
            goes_on = await self.answer(await inputs.get())
            while goes_on and (following := await inputs.get()).resumable:
                goes_on = await self.answer(following)
            if goes_on:
                self.emit(request_id, finish_reason=FinishReason.ABORT)
        finally:
            self.tasks.pop(request_id, None)
            self.inputs.pop(request_id, None)
            self.ended.discard(request_id)
            self.fed.pop(request_id, None)
            if self.before is not None:
                self.before.link.pop(request_id, None)

    async def answer(self, request: OmniEngineCoreRequest) -> bool:
        """Returns whether another input is to come."""
        request_id, prompt_tokens = request.request_id, len(request.prompt_token_ids)
        queued = EngineCoreEvent.new_event(EngineCoreEventType.QUEUED)
        prefill = PrefillStats(num_prompt_tokens=prompt_tokens, num_computed_tokens=prompt_tokens)
        outputs, goes_on = 0, False
        async for step in self.reply(request):
            if outputs == self.fail_after:
                self.emit(request_id, finish_reason=FinishReason.ERROR, stop_reason="stub")
                return False
            if outputs == 0:
                # A real scheduler keeps a request in its queue until it has input for it.
                at = self.fed.get(request_id, queued.timestamp)
                scheduled = EngineCoreEvent.new_event(EngineCoreEventType.SCHEDULED, at)
                step |= {"events": [queued, scheduled], "prefill_stats": prefill}
            outputs += 1
            if step.get("finish_reason") is not None:
                goes_on = request.resumable and not self.has_only_its_end(request_id)
            self.emit(request_id, is_segment_finished=goes_on, **step)
        self.fed.pop(request_id, None)
        return goes_on

    def has_only_its_end(self, request_id: str) -> bool:
        """Then the reply under way is the last, and ends the request itself."""
        return request_id in self.ended and self.inputs[request_id].qsize() == 1

    def emit(self, request_id: str, **fields: Any) -> None:
        self.outputs.put_nowait(
            OmniEngineCoreOutput(request_id=request_id, **{"new_token_ids": [], **fields})
        )

    async def get_output_async(self) -> OmniEngineCoreOutputs:
        output = await self.outputs.get()
        stats = SchedulerStats(num_running_reqs=len(self.tasks))
        return OmniEngineCoreOutputs(
            outputs=[output], scheduler_stats=stats, timestamp=time.monotonic()
        )

    def set_engine_outputs(self, outputs: Any) -> None:
        pass

    def process_engine_inputs(self, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
        """Without chunking this makes the stage's prompt. Ours read the link instead."""
        return [{"prompt_token_ids": [0]}]

    async def received(self, request_id: str) -> AsyncIterator[int]:
        assert self.before is not None
        while (item := await self.before.link[request_id].get()) is not None:
            self.fed.setdefault(request_id, time.monotonic())
            yield item


class Thinker(TokenStage):
    """Says REPLY once, or over and over up to `max_tokens` with `ignore_eos`."""

    def __init__(self, metadata: Any, tokenizer: Any) -> None:
        super().__init__(metadata, None)
        self.words: list[int] = tokenizer.encode(REPLY, add_special_tokens=False)
        self.end_token: int = tokenizer.eos_token_id

    async def reply(self, request: OmniEngineCoreRequest) -> AsyncIterator[Step]:
        params = request.sampling_params
        speaks = information(request, "omni_final_stage_id") != 0
        link = self.link[request.request_id] if speaks else asyncio.Queue()
        for index in range(params.max_tokens):
            await self.work(TOKEN_S if index else PREFILL_S)
            if index >= max(len(self.words), params.min_tokens) and not params.ignore_eos:
                yield {"new_token_ids": [self.end_token], "finish_reason": FinishReason.STOP}
                break
            token = self.words[index % len(self.words)]
            link.put_nowait(token)
            yield {
                "new_token_ids": [token],
                "finish_reason": FinishReason.LENGTH if index + 1 == params.max_tokens else None,
            }
        link.put_nowait(None)


class Talker(TokenStage):
    """Makes codec frames for the thinker's tokens, or as a first stage for the request's text."""

    async def reply(self, request: OmniEngineCoreRequest) -> AsyncIterator[Step]:
        params, link = request.sampling_params, self.link[request.request_id]
        frames = 0
        async for _ in self.frames(request):
            await self.work(FRAME_S if frames else PREFILL_S)
            frames += 1
            link.put_nowait(frames)
            if frames == params.max_tokens:
                yield {"new_token_ids": [100], "finish_reason": FinishReason.LENGTH}
                break
            yield {"new_token_ids": [100]}
        else:
            end = params.stop_token_ids[0]
            yield {"new_token_ids": [end], "finish_reason": FinishReason.STOP, "stop_reason": end}
        link.put_nowait(None)

    async def frames(self, request: OmniEngineCoreRequest) -> AsyncIterator[None]:
        if self.before is None:
            for _ in range(int(len(information(request, "text")[0]) / CHARACTERS_PER_FRAME) + 1):
                yield
        else:
            async for _ in self.received(request.request_id):
                for _ in range(FRAMES_PER_TOKEN):
                    yield


class Code2Wav(TokenStage):
    """Turns frames into a tone, in the chunk sizes of the deploy config."""

    def __init__(self, metadata: Any, before: TokenStage, model_config: Any) -> None:
        super().__init__(metadata, before)
        extra = model_config.stage_connector_config["extra"] if model_config.async_chunk else {}
        self.chunk_frames: int | None = extra.get("codec_chunk_frames")
        self.first_chunk_frames: int | None = (
            extra.get("initial_codec_chunk_frames") or self.chunk_frames
        )
        # Qwen3-Omni's decoder gives a row, and Qwen3-TTS's a flat array.
        self.shape = (-1,) if before.before is None else (1, -1)

    async def reply(self, request: OmniEngineCoreRequest) -> AsyncIterator[Step]:
        sent = made = 0
        async for made in self.received(request.request_id):
            if made - sent == (self.chunk_frames if sent else self.first_chunk_frames):
                yield await self.decode(sent, made)
                sent = made
        yield await self.decode(sent, made) | {"finish_reason": FinishReason.STOP}

    async def decode(self, start: int, end: int) -> Step:
        await self.work(DECODE_S)
        seconds = (
            torch.arange(start * FRAME_SAMPLES, end * FRAME_SAMPLES, dtype=torch.float64)
            / SAMPLE_RATE
        )
        # A rising tone never repeats, so that no chunk can be taken for a copy of an earlier one.
        samples = (0.3 * torch.sin(2 * torch.pi * (220 + seconds) * seconds)).float()
        return {
            "multimodal_output": {
                "model_outputs": samples.reshape(self.shape),
                "sr": torch.tensor(SAMPLE_RATE),
            }
        }


class Painter(Stage):
    """A diffusion stage that paints one request at a time."""

    def __init__(self, metadata: Any) -> None:
        super().__init__(metadata)
        self.busy = asyncio.Lock()
        self.finished: list[OmniRequestOutput] = []

    async def add_request_async(
        self, request_id: str, prompt: Any, params: Any, **kwargs: Any
    ) -> None:
        self.begin(request_id, self.paint(request_id, prompt, params))

    async def paint(self, request_id: str, prompt: Any, params: Any) -> None:
        async with self.busy:
            await self.work(DENOISE_STEP_S * (params.num_inference_steps or 50))
        image = Image.new("RGB", (params.width or 1024, params.height or 1024), "teal")
        images = [image] * params.num_outputs_per_prompt
        self.finished.append(
            OmniRequestOutput.from_diffusion(
                request_id, images, prompt=prompt, peak_memory_mb=1000.0
            )
        )
        del self.tasks[request_id]

    def get_diffusion_output_nowait(self) -> OmniRequestOutput | None:
        return self.finished.pop(0) if self.finished else None


def information(request: OmniEngineCoreRequest, key: str) -> Any:
    entry = (
        request.additional_information.entries.get(key) if request.additional_information else None
    )
    if entry is None:
        return None
    return entry.scalar_data if entry.list_data is None else entry.list_data
