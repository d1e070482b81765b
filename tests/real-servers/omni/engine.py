"""An engine for the front end that starts no process, opens no socket and loads no weights."""

import asyncio
import threading
from typing import Any

import janus
from stages import Code2Wav, Painter, Stage, Talker, Thinker
from vllm.model_executor.models import registry
from vllm.tokenizers import cached_tokenizer_from_config
from vllm_omni.engine import stage_init_utils as configs
from vllm_omni.engine.async_omni_engine import AsyncOmniEngine
from vllm_omni.engine.orchestrator import Orchestrator
from vllm_omni.engine.rpc_result_router import CorrelatedRpcClient
from vllm_omni.engine.stage_pool import StagePool
from vllm_omni.entrypoints.async_omni import AsyncOmni
from vllm_omni.metrics.prometheus import OmniRequestCounter
from vllm_omni.outputs.output_processor import MultimodalOutputProcessor
from vllm_omni.platforms import current_omni_platform
from vllm_omni.worker.omni_connector_model_runner_mixin import OmniConnectorModelRunnerMixin


class NoWorker:
    """A stage's config must name a worker class. This one is never made."""

    model_runner_cls = OmniConnectorModelRunnerMixin


current_omni_platform.get_omni_ar_worker_cls = lambda: f"{__name__}.NoWorker"
current_omni_platform.get_omni_generation_worker_cls = lambda: f"{__name__}.NoWorker"
# vLLM inspects a model class in a child process, which would import everything again.
registry._run_in_subprocess = lambda inspect: inspect()


class StubOmni(AsyncOmni):
    def _create_engine(self, **kwargs: Any) -> "StubEngine":
        return StubEngine(**kwargs)


class StubEngine(AsyncOmniEngine):
    """Upstream's request handling, without its start-up, which looks up a public address."""

    def __init__(
        self, model: str, transfer_emitter: Any, prom_metrics: Any, log_stats: bool, **options: Any
    ) -> None:
        self.model = model
        self.deploy_config = self._diffusion_od_config_view = self._config_resolution = None
        self.prompt_transform_func = self.prompt_expand_func = None
        for unused in ["init_timeout", "stage_init_timeout"]:
            options.pop(unused)
        self.config_path, self.stage_configs = self._resolve_stage_configs(
            model, options, trust_remote_code=None
        )
        self.pipeline_config = self._config_resolution.pipeline_config
        self._set_pipeline_runtime_config(self.pipeline_config, self.config_path)
        self.num_stages = len(self.stage_configs)
        self.async_chunk = any(stage.connector_config.async_chunk for stage in self.stage_configs)

        self.stage_pools: list[StagePool] = []
        for config in self.stage_configs:
            self.stage_pools.append(self.make_pool(config, log_stats))
        self.stage_clients = self.stage_metadata = [pool.stage_client for pool in self.stage_pools]
        self.stage_vllm_configs = [pool.stage_vllm_config for pool in self.stage_pools]
        self.default_sampling_params_list = [
            stage.default_sampling_params for stage in self.stage_clients
        ]
        first = self.stage_vllm_configs[0]
        self.input_processor = first and configs.build_stage0_input_processor(first)
        self.supported_tasks = ("generate", "speech") if first else ("generate",)

        self.request_queue, self.output_queue, self.rpc_output_queue = (
            janus.Queue(256),
            janus.Queue(),
            janus.Queue(),
        )
        self._correlated_rpc_client = CorrelatedRpcClient(
            self.request_queue.sync_q, self.rpc_output_queue.sync_q
        )
        self._running_counter, self._engines_waiting_counter = (
            OmniRequestCounter(),
            OmniRequestCounter(),
        )
        orchestrator = Orchestrator(
            self.request_queue.async_q,
            self.output_queue.async_q,
            self.rpc_output_queue.async_q,
            self.stage_pools,
            async_chunk=self.async_chunk,
            running_counter=self._running_counter,
            engines_waiting_counter=self._engines_waiting_counter,
            transfer_emitter=transfer_emitter,
            prom_metrics=prom_metrics,
            log_stats=log_stats,
            event_driven_orch_default=self._event_driven_orch_default,
        )
        self.orchestrator_thread = threading.Thread(
            target=asyncio.run, args=[orchestrator.run()], daemon=True
        )
        self.orchestrator_thread.start()

    def make_pool(self, config: Any, log_stats: bool) -> StagePool:
        metadata = configs.extract_stage_metadata_from_omni_stage_config(config)
        if metadata.stage_type == "diffusion":
            return StagePool(metadata.stage_id, Painter(metadata))

        transfers = configs.load_omni_transfer_config_for_model(self.model, self.config_path)
        connector = configs.get_stage_connector_spec(transfers, metadata.stage_id, self.async_chunk)
        vllm_config, _ = configs.build_vllm_config(config, self.model, connector)
        tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
        before = self.stage_pools[-1].stage_client if self.stage_pools else None
        stage: Stage
        if metadata.model_stage == "thinker":
            stage = Thinker(metadata, tokenizer)
        elif metadata.model_stage == "code2wav":
            stage = Code2Wav(metadata, before, vllm_config.model_config)
        else:
            stage = Talker(metadata, before)
        processor = MultimodalOutputProcessor(
            tokenizer, log_stats=log_stats, engine_core_output_type=metadata.engine_output_type
        )
        return StagePool(
            metadata.stage_id, stage, output_processor=processor, stage_vllm_config=vllm_config
        )
