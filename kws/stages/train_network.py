"""Stage 4: train the prompted CTC Conformer, resuming from any checkpoint in the output directory."""

import logging
import os
import sys
from pathlib import Path

import torch

from kws.data.augment import Augmenter, AugmentSettings
from kws.data.manifests import read_cuts
from kws.data.transcripts import attach_transcripts, read_transcripts
from kws.errors import InputError
from kws.model.export import export_network
from kws.model.network import Network, load_network, save_weights
from kws.model.settings import NetworkSettings
from kws.settings import read_settings
from kws.stages.arguments import parse_stage_arguments, run_stage
from kws.text.units import Units, load_units
from kws.train.batches import TrainingBatches
from kws.train.distributed import Team, join_team
from kws.train.loop import train
from kws.train.settings import TrainSettings

logger = logging.getLogger("kws.stages")

MOST_CPU_PROCESSES = 4  # more would leave each too little of a batch


def start_network(config: Path, start_from: str, units: Units) -> Network:
    if start_from:
        network = load_network(Path(start_from) / "network.safetensors")
        if network.symbols != units.symbols:
            raise InputError(f"{start_from} has other units than stage 3 made, so it cannot be fine-tuned on them")
        return network
    return Network(read_settings(config, "network", NetworkSettings), units.symbols)


def save_network(network: Network, batches: TrainingBatches, units: Units, out: Path) -> None:
    """Write the weights, and the ONNX graphs through which all later stages hear audio."""
    save_weights(network, network.state_dict(), out / "network.safetensors")
    units.save(out)
    batch = batches.typical()
    export_network(network, batch._asdict() | {"lengths": batch.frames}, out)


def main() -> None:
    args = parse_stage_arguments(__doc__, "cuts", "lang")
    settings = read_settings(args.config, "train", TrainSettings)
    # Processes use CPU cores better than threads do on layers this small.
    processes = torch.cuda.device_count() or min(args.nj, MOST_CPU_PROCESSES)
    if processes > 1 and not torch.distributed.is_torchelastic_launched():
        launcher = ["torch.distributed.run", "--standalone", "--local-addr=localhost", f"--nproc-per-node={processes}"]
        os.execv(sys.executable, [sys.executable, "-m", *launcher, "-m", "kws.stages.train_network", *sys.argv[1:]])
    units = load_units(args.lang)
    transcripts = read_transcripts(args.lang, units)
    utterances = attach_transcripts(read_cuts(args.cuts, "speech_train"), transcripts)
    dev = attach_transcripts(read_cuts(args.cuts, "noisy_dev"), transcripts)
    augment = read_settings(args.config, "augment", AugmentSettings)
    augmenter = Augmenter(augment, read_cuts(args.cuts, "noise_train"), read_cuts(args.cuts, "rooms"))

    torch.manual_seed(settings.seed)
    torch.set_num_threads(max(1, args.nj // processes))
    network = start_network(args.config, settings.start_from, units)
    with join_team() as team:
        if not team.leads:
            logging.getLogger("kws").setLevel(logging.WARNING)
        logger.info("%.2fM parameters", sum(parameter.numel() for parameter in network.parameters()) / 1e6)
        workers = args.nj // processes if team.device.type == "cuda" else 0
        train(network, utterances, dev, augmenter, settings, args.out, team, workers)
        if team.leads:
            save_network(network, TrainingBatches(utterances, augmenter, settings, Team(team.device)), units, args.out)


if __name__ == "__main__":
    run_stage(main)
