"""A daily Tilewave job in Airflow 3.

NOT RUN under Airflow: the tests run this DAG's two commands, but not the DAG itself.
"""

import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

# The folder that holds jobs/ and conf/, on the Airflow worker.
PROJECT = "/opt/tilewave"

with DAG(
    dag_id="tilewave_daily",
    # Each run starts when its day has ended, and `ds` is that day.
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime.datetime(2025, 1, 1, tzinfo=datetime.UTC),
    catchup=False,
):
    # A retry is always safe, so retries also do the waiting for late input.
    # The JSON summary is the last line, which Airflow keeps as the task's XCom.
    encode = BashOperator(
        task_id="encode",
        bash_command="tilewave run jobs/criteo-daily.yaml --conf conf/dask-local.yaml --date {{ ds }} --json",
        cwd=PROJECT,
        retries=12,
        retry_delay=datetime.timedelta(minutes=15),
        execution_timeout=datetime.timedelta(hours=2),
    )
    verify = BashOperator(
        task_id="verify",
        bash_command="tilewave verify out/criteo-daily/dt={{ ds }}",
        cwd=PROJECT,
    )
    encode >> verify
