"""Stands in for `vllm serve`, with the models of the simulator.

It appends each item that it answers to the file named by --record. Once RECORD.die exists, it acts as
vLLM does when its engine has died: /health fails, and requests get an error inside a 200.
"""

import argparse
import asyncio
import os
from pathlib import Path

from aiohttp import web

from tests.support.simulator import Simulator, error


def main():
    parser = argparse.ArgumentParser()
    for name in ("command", "model", "--served-model-name", "--host", "--port", "--record"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    record, die = Path(arguments.record), Path(f"{arguments.record}.die")
    record.touch()
    die.unlink(missing_ok=True)
    Path(f"{record}.port").write_text(arguments.port)
    simulator = Simulator(api_key=os.environ["VLLM_API_KEY"])

    async def script(exchange):
        await asyncio.sleep(exchange.latency)
        if die.exists():
            return error(200, "EngineCore encountered an issue.")
        if exchange.kind == "answer":
            with record.open("a") as file:
                print(exchange.item, file=file)
        return None

    async def health(_):
        return web.Response(status=503 if die.exists() else 200)

    simulator.script(arguments.served_model_name, script)
    app = web.Application()
    app.add_routes([web.get("/health", health), web.post("/v1/chat/completions", simulator.chat)])
    web.run_app(app, host=arguments.host, port=int(arguments.port), print=None, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
