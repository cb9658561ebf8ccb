"""A chain of FFmpeg's filters."""

from typing import Any

from facesieve.video.ffmpeg import av


class Filter:
    """Frames in, frames out.

    Args:
        kind: "buffer" for pictures, or "abuffer" for sound.
        source: the arguments that describe the incoming frames to it.
        steps: the filters that follow, each as "name=arguments", with a sink last.
    """

    def __init__(self, kind: str, source: str, steps: list[str]) -> None:
        self.source = source
        self._graph = av.filter.Graph()
        self._graph.threads = 1
        nodes = [self._graph.add(kind, source)]
        for step in steps:
            name, _, arguments = step.partition("=")
            nodes.append(self._graph.add(name, arguments or None))
        self._graph.link_nodes(*nodes).configure()

    def push(self, frame: Any) -> list[Any]:
        """The frames that are ready after this one. None ends the stream."""
        self._graph.push(frame)
        ready = []
        while True:
            try:
                ready.append(self._graph.pull())
            except BlockingIOError, EOFError:
                return ready
