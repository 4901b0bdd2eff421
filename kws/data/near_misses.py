"""Words that sound nearly like a given one. Editing the text and keeping the audio makes hard negatives for free."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kws.data.draws import pick

Word = tuple[int, ...]


def _with_one_unit_out(word: Word) -> Iterator[Word]:
    yield word
    for index in range(len(word)):
        yield word[:index] + word[index + 1 :]


class NearMisses:
    """Draws only real words and syllables, so that a near miss cannot be told from its text alone."""

    def __init__(self, vocabulary: Iterable[Word]) -> None:
        self._words = sorted(set(vocabulary))
        self._by_remainder: dict[Word, list[Word]] = defaultdict(list)
        for word in self._words:
            for remainder in _with_one_unit_out(word):
                if remainder:
                    self._by_remainder[remainder].append(word)

    def neighbours(self, word: Word) -> list[Word]:
        """The words that equal this one once at most one unit is taken out of each."""
        found = {other for remainder in _with_one_unit_out(word) for other in self._by_remainder.get(remainder, [])}
        return sorted(found - {word})

    def edit(self, words: Sequence[Word], random: np.random.Generator) -> list[Word]:
        """Swap one word, at any position, for a neighbour; where it has none, move its sounds around."""
        index = int(random.integers(len(words)))
        word = words[index]
        if neighbours := self.neighbours(word):
            swapped = pick(neighbours, random)
        else:
            changed, donor = random.integers(len(word), size=2)
            swapped = (*word[:changed], word[donor], word[changed - 1], *word[changed + 1 :])
        return [*words[:index], swapped, *words[index + 1 :]]
