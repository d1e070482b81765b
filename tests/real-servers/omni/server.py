"""vLLM-Omni's HTTP layer over a stub engine: server.py MODEL --port PORT [flags of vllm serve]

Run it with the Python of the folder that setup.sh made. It listens on 127.0.0.1.
"""

import asyncio
import os
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
HOME = Path(sys.prefix).parent


def main() -> None:
    # All of this must come before the first import of vLLM.
    sys.dont_write_bytecode, sys.pycache_prefix = False, str(HOME / "cache/bytecode")
    sys.addaudithook(refuse_traffic)
    os.environ.update(
        VLLM_NO_USAGE_STATS="1",
        DO_NOT_TRACK="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_OFFLINE="1",
        VLLM_HOST_IP=HOST,
        VLLM_TARGET_DEVICE="cpu",
        OMP_NUM_THREADS="1",
        VLLM_CACHE_ROOT=str(HOME / "cache"),
        SPEAKER_SAMPLES_DIR=str(HOME / "cache/speakers"),
        VLLM_OMNI_SERVER_STORAGE__PATH=str(HOME / "cache/videos"),
    )
    import uvloop

    args = parse_arguments()
    # From here a name such as Qwen/Qwen-Image is a folder, so nothing is looked up.
    os.chdir(HOME / "models")
    uvloop.run(serve(args))


def refuse_traffic(event: str, arguments: tuple[Any, ...]) -> None:
    """The server only answers. This covers Python's sockets, and not those of native code."""
    if event in {"socket.connect", "socket.sendto"} or (
        event == "socket.getaddrinfo" and arguments[0] != HOST
    ):
        raise PermissionError(f"{event} is not allowed in this server")


def parse_arguments() -> Namespace:
    from vllm_omni.entrypoints.cli.serve import OmniServeCommand
    from vllm_omni.utils.tracking_parser import TrackingArgumentParser

    parser = TrackingArgumentParser()
    OmniServeCommand().subparser_init(parser.add_subparsers(dest="subparser"))
    args = parser.parse_args(["serve", *sys.argv[1:]])
    args.model = args.model_tag
    if args.deploy_config and Path(args.deploy_config).exists():
        args.deploy_config = str(Path(args.deploy_config).resolve())
    return args


async def serve(args: Namespace) -> None:
    import uvicorn
    from engine import StubOmni
    from vllm import envs
    from vllm_omni.entrypoints.openai import api_server

    options = {
        name: getattr(args, name) for name in ["deploy_config", "stage_overrides", "async_chunk"]
    }
    options = {name: value for name, value in options.items() if value is not None}
    omni = StubOmni(args.model, log_stats=not args.disable_log_stats, **options)

    app = api_server.build_openai_app(args, await omni.get_supported_tasks())
    app.state.api_server_count = 1
    # Where vLLM and vLLM-Omni both have a route, vLLM-Omni's must answer.
    for route in api_server.router.routes:
        if methods := getattr(route, "methods", None):
            api_server.remove_route_from_app(app, route.path, methods)
    app.include_router(api_server.router)
    api_server._register_omni_exception_handlers(app)
    await api_server.omni_init_app_state(omni, app.state, args)
    api_server.shutdown_unsupported_routes(app, omni.endpoint_restrictions)

    async def stamped(scope: dict[str, Any], receive: Any, send: Any) -> None:
        """The stage metrics count from this time."""
        if scope["type"] == "http":
            scope["state"] = scope.get("state", {}) | {"request_timestamp": time.time()}
        await app(scope, receive, send)

    config = uvicorn.Config(
        stamped,
        HOST,
        args.port,
        timeout_keep_alive=envs.VLLM_HTTP_TIMEOUT_KEEP_ALIVE,
        timeout_graceful_shutdown=1,
    )
    app.state.server = uvicorn.Server(config)
    try:
        await app.state.server.serve()
    finally:
        await asyncio.to_thread(omni.shutdown)


if __name__ == "__main__":
    main()
