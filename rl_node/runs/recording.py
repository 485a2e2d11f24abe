"""A folder of episodes that no training played: an episode log, and a card that says what its numbers mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from rl_node.episode import Episode
from rl_node.errors import Refused
from rl_node.policy import FORMAT, Card, Policy
from rl_node.runs import durable
from rl_node.runs.episode_log import EpisodeLog
from rl_node.runs.folder import LAST, Run

CARD = "recording.json"


def read_card(folder: Path) -> Card:
    """Of a recording, or of a run folder."""
    if (folder / LAST).is_file():
        return Policy.load(folder / LAST).card
    try:
        card = Card.model_validate_json((folder / CARD).read_bytes())
    except (OSError, ValidationError):
        raise Refused(f"{folder} is neither a run folder nor a recording with a readable {CARD}") from None
    if card.format > FORMAT:
        raise Refused(f"{folder} has format {card.format}; this rl_node reads {FORMAT}, so upgrade it")
    return card


def read_episodes(folder: Path) -> Iterator[Episode]:
    return (episode for episode in EpisodeLog(folder).episodes() if episode.steps)


class Recording:
    """Adds episodes to a folder that is new, or holds a recording of the same kind."""

    def __init__(self, folder: Path, card: Card) -> None:
        if (folder / CARD).exists():
            known = read_card(folder)
            changed = [key for key, value in known.settings.items() if card.settings.get(key) != value]
            if changed or known.interface != card.interface:
                raise Refused(f"{folder} was recorded with other settings ({', '.join(changed)}): name a new folder")
        elif folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise Refused(f"{folder} holds files but no recording, so it is left alone: name an empty or new folder")
        self._folder, self._card, self._log = folder, card, EpisodeLog(folder)

    @contextmanager
    def opened(self) -> Iterator[None]:
        with Run(self._folder).locked():
            durable.replace(self._folder / CARD, self._card.model_dump_json(indent=1).encode())
            last = (self._log.survey(repair=True)[0] or [{"number": -1, "total_steps": 0, "total_seconds": 0.0}])[-1]
            self.episodes, self.steps, self._seconds = last["number"] + 1, last["total_steps"], last["total_seconds"]
            yield

    def add(self, episode: Episode) -> None:
        episode.number, self.episodes = self.episodes, self.episodes + 1
        episode.total_steps = self.steps = self.steps + episode.steps
        episode.total_seconds = self._seconds = self._seconds + episode.duration
        self._log.append(episode)
