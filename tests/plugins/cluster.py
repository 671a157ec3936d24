"""A Spark cluster of two executor processes on loopback, for tests and benchmarks."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

NO_JAVA = "Spark needs Java (apt-get install default-jre-headless)."


def has_java():
    return bool(os.environ.get("JAVA_HOME") or shutil.which("java"))


@contextlib.contextmanager
def local_cluster(megabytes=1024, **settings):
    import pyspark
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory(prefix="spark-", ignore_cleanup_errors=True) as folder:
        # The workers keep their logs under SPARK_HOME, which would be the installed package.
        for name in ("bin", "jars", "python"):
            Path(folder, name).symlink_to(Path(pyspark.__path__[0], name))
        Path(folder, "RELEASE").touch()
        variables = {
            "SPARK_HOME": folder,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
        }
        builder = SparkSession.builder.master(f"local-cluster[2,1,{megabytes}]")
        defaults = {
            "spark.executor.memory": f"{megabytes}m",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
        }
        with mock.patch.dict(os.environ, variables):
            session = builder.config(map=defaults | settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
