"""Random genomes, as a baseline."""

from random import Random

from host.strategies.strategy import Birth, Breeder


class RandomSearch(Breeder):
    def breed(self, candidate_id: int, random: Random) -> Birth:
        return self.random_birth(candidate_id, random)
