"""The sandbox, on a cluster's workers."""

from collections.abc import Mapping

from tercet_core.cluster import Cluster
from tercet_core.sandbox._limits import Limits, ScriptRun
from tercet_core.sandbox._sandbox import Sandbox


class RemoteSandbox(Sandbox):
    """Each worker checks its own kernel, and refuses a script that it cannot isolate."""

    def __init__(self, cluster: Cluster, limits: Limits, *, allow_unisolated: bool = False) -> None:
        self._cluster, self._limits, self._allow_unisolated = cluster, limits, allow_unisolated

    @property
    def isolation(self) -> str:
        return self.promise(self._allow_unisolated)

    @staticmethod
    def promise(allow_unisolated: bool) -> str:
        """What confines code on workers that this process cannot inspect."""
        where = "the workers that have them" if allow_unisolated else "every worker"
        return f"Landlock and seccomp, on {where}"

    def run(self, files: Mapping[str, str]) -> ScriptRun:
        return self._cluster.run(_run, self._limits, self._allow_unisolated, dict(files))


def _run(limits: Limits, unisolated: bool, files: dict[str, str]) -> ScriptRun:
    return Sandbox(limits, allow_unisolated=unisolated).run(files)
