"""A copy of each trial in MLflow. The sweep's own files stay the record, so the copy can always be made again."""

import hashlib
import logging
import os
import time
from importlib.util import find_spec
from typing import Any

from foretrack.errors import ForetrackError, InputError
from foretrack.experiments.config import Config
from foretrack.experiments.records import Records, Trial

log = logging.getLogger(__name__)

STORE = "mlflow.db"


class Tracker:
    """Writes to the sweep's folder unless the config names a server. MLflow's own variables choose nothing."""

    def __init__(self, config: Config, records: Records) -> None:
        self._config, self._records = config, records
        self._client: Any = None
        if not config.mlflow:
            return
        if not find_spec("mlflow"):
            log.warning("MLflow is not installed, so the trials go to %s only.", records.folder)
            return
        _silence_mlflow()
        from mlflow.exceptions import MlflowException

        try:
            self._connect()
        except MlflowException as error:
            raise ForetrackError(f"MLflow cannot be used ({error}); 'mlflow: false' does without") from None

    def _connect(self) -> None:
        from mlflow import MlflowClient

        config, folder = self._config, self._records.folder.resolve()
        server = config.mlflow if isinstance(config.mlflow, str) else None
        if not server and {"?", "%"} & set(str(folder)):
            # MLflow takes its database as a URL, and would put it somewhere else.
            raise InputError(f"{folder}: MLflow cannot use a path with ? or %; choose another --out")
        address = server or f"sqlite:///{(folder / STORE).as_posix()}"
        self._client = client = MlflowClient(address, address)
        known = client.get_experiment_by_name(config.name)
        artifacts = None if server else (folder / "mlflow").as_uri()
        self._experiment = known.experiment_id if known else client.create_experiment(config.name, artifacts)
        copied, page = set(), None
        while page is None or page.token:
            page = client.search_runs([self._experiment], page_token=page.token if page else None)
            for run in page:
                if run.data.tags.get("sweep") != self._tag:
                    continue
                if run.info.status == "RUNNING":
                    client.delete_run(run.info.run_id)
                else:
                    copied.add(run.info.run_name)
        for trial in self._records.trials.values():
            if trial.name not in copied:
                self.record(trial)

    @property
    def _tag(self) -> str:
        """Tells this sweep's runs from those of others with its name on a shared server."""
        return hashlib.sha256(repr(self._records.head).encode()).hexdigest()[:16]

    def record(self, trial: Trial) -> None:
        if not self._client:
            return
        from mlflow.entities import Metric, Param
        from mlflow.exceptions import MlflowException

        client, now = self._client, round(time.time() * 1000)
        chosen = self._config.settings | trial.choices | {"seed": trial.seed}
        metrics = [Metric(name, value, now, 0) for name, value in trial.measures.items()]
        metrics += [
            Metric(name, value, now, int(check["step"] or 0))
            for check in trial.curve
            for name, value in check.items()
            if name != "step" and value is not None
        ]
        try:
            began = now - round(trial.seconds * 1000)
            run = client.create_run(self._experiment, began, {"sweep": self._tag}, trial.name).info.run_id
            client.log_batch(run, metrics, [Param(name, str(value)) for name, value in chosen.items()])
            if self._records.model_path(trial).exists():
                client.log_artifact(run, str(self._records.model_path(trial)))
            client.set_terminated(run, "KILLED" if trial.pruned else "FINISHED")
        except MlflowException as error:
            log.warning("MLflow failed (%s). Running the sweep again copies what it lacks.", error)
            self._client = None


def _silence_mlflow() -> None:
    """MLflow reports its use to its makers from the moment of import, unless this is set."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["MLFLOW_DISABLE_AGENT_HINT"] = "1"
    from mlflow.telemetry import set_telemetry_client

    # The caller may have imported it already.
    set_telemetry_client()  # type: ignore[no-untyped-call]
    logging.getLogger("mlflow").setLevel(logging.WARNING)
