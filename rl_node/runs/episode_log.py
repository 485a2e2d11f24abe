"""Every finished episode of a run, in order. All else in a run folder can be made again from it."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.numpy

from rl_node.episode import Episode
from rl_node.runs import durable
from rl_node.runs.records import append_record, scan

SEGMENT_BYTES = 16 << 20
ARRAYS = ("observations", "actions", "rewards", "actors", "states", "commands")
INFO = "info."
FACTS_LENGTH = struct.Struct("<I")


def facts_of(episode: Episode) -> dict[str, Any]:
    facts = {name: value for name, value in vars(episode).items() if name not in (*ARRAYS, "infos", "film")}
    return facts | {"return": episode.total_reward}


def _split(payload: memoryview) -> tuple[dict[str, Any], memoryview]:
    end = FACTS_LENGTH.size + FACTS_LENGTH.unpack_from(payload)[0]
    return json.loads(bytes(payload[FACTS_LENGTH.size : end])), payload[end:]


class EpisodeLog:
    def __init__(self, run: Path, name: str = "replay") -> None:
        self._run, self._folder = run, run / name
        self._segment: Path | None = None
        self._segment_bytes = 0

    def segments(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 9 + ".log"))

    def survey(self, repair: bool) -> tuple[list[dict[str, Any]], list[str]]:
        """The facts of each readable episode, and what is wrong with the log."""
        facts, problems = [], []
        for segment in self.segments():
            found = scan(segment)
            facts += [_split(payload)[0] for payload in found.payloads]
            problems += found.problems(self._run)
            if repair:
                found.drop_tail(self._run)
            self._segment, self._segment_bytes = segment, found.end
        return facts, problems

    def episodes(self) -> Iterator[Episode]:
        for segment in self.segments():
            for payload in scan(segment).payloads:
                facts, content = _split(payload)
                del facts["return"]
                arrays = safetensors.numpy.load(bytes(content))
                facts |= {name: arrays.pop(name) for name in ARRAYS}
                yield Episode(**facts, infos={name.removeprefix(INFO): arrays[name] for name in sorted(arrays)})

    def copy_from(self, other: "EpisodeLog") -> None:
        for segment in other.segments():
            durable.replace(self._folder / segment.name, segment.read_bytes())

    def append(self, episode: Episode) -> None:
        """Returns once the episode is on disk."""
        if not self._segment or self._segment_bytes >= SEGMENT_BYTES:
            self._segment, self._segment_bytes = self._folder / f"{episode.number:09}.log", 0
        facts = json.dumps(facts_of(episode)).encode()
        infos = {INFO + name: values for name, values in episode.infos.items()}
        arrays = safetensors.numpy.save({name: getattr(episode, name) for name in ARRAYS} | infos)
        self._segment_bytes += append_record(self._segment, FACTS_LENGTH.pack(len(facts)) + facts + arrays)
