"""Config groups, and a function that returns its result."""

import json
import logging
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
    logging.getLogger(__name__).info("training %s", cfg.model.name)
    result = (cfg.x - 1) ** 2 + cfg.model.size * cfg.lr + (cfg.noise or 0)
    record = {"result": result, **OmegaConf.to_container(cfg)}
    Path(HydraConfig.get().runtime.output_dir, "result.json").write_text(json.dumps(record))
    return result


if __name__ == "__main__":
    main()
