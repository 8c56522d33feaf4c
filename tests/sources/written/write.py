"""Write the files in this folder with the real engines, which the tests therefore need not install.

    uv run --no-project --with pyspark==4.3.0 --with numpy tests/sources/written/write.py spark    # needs Java 17
    uv run --no-project --with pysail==0.7.2 --with 'pyspark-client==4.1.*' --with 'pandas<3' \
        tests/sources/written/write.py sail

Sail writes the merge-on-read tables, which deltalake and pyiceberg can read but not write.
"""

import shutil
import sys
from pathlib import Path

from pyspark.sql import SparkSession

HERE = Path(__file__).parent
SCRATCH = Path("/tmp/warehouse")  # logs hold absolute paths, so the tests also show that a moved table is read

# tests/sources/tables.py builds the same rows, and makes the same changes.
ORDERS = """
    select id, date_add(date '2024-01-01', cast(id div 200 as int)) as date,
        timestamp_seconds(1704067200 + id * 432) as time, cast(id * 7919 % 1000 as double) / 8 as amount,
        element_at(array('Oslo', 'San José', 'York'), cast(id % 3 + 1 as int)) as city
    from range(0, 800, 1, 1)
"""
COLUMNS = "id bigint, date date, time timestamp, amount double, city string"
MERGE_ON_READ = "'write.delete.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'"


def with_spark():
    from pyspark.ml.linalg import Vectors

    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.streaming.fileSink.log.compactInterval": "3",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    vectors = [Vectors.dense(1, 2, 3), Vectors.sparse(3, {1: 5}), None, Vectors.sparse(3, {}), Vectors.dense(1, 2)]
    vectors += [Vectors.sparse(3, {0: -1, 2: 7})] * 10
    frame = spark.createDataFrame([(own, float(row)) for row, own in enumerate(vectors)], ["features", "row"])
    frame.write.parquet(str(SCRATCH / "spark_vectors"))

    inbox = str(SCRATCH / ".inbox")
    for batch in range(4):
        rows = spark.range(10 * batch, 10 * batch + 10).selectExpr("id as x", f"'2024-01-0{batch % 2 + 1}' as date")
        rows.write.mode("append").parquet(inbox)
    stream = spark.readStream.schema("x long, date string").option("maxFilesPerTrigger", 1).parquet(inbox)
    sink = stream.writeStream.partitionBy("date").option("checkpointLocation", str(SCRATCH / ".checkpoint"))
    sink.trigger(availableNow=True).start(str(SCRATCH / "spark_stream")).awaitTermination()
    spark.stop()


def with_sail():
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").getOrCreate()

    spark.conf.set("spark.sql.session.timeZone", "UTC")

    def create(name, properties, columns=COLUMNS, partitions=""):
        place = f"using {name.partition('_')[0]} {partitions} location '{(SCRATCH / name).as_uri()}'"
        spark.sql(f"create table {name} ({columns}) {place} tblproperties ({properties})").collect()

    def orders(name, properties, partitions=""):
        create(name, properties, partitions=partitions)
        spark.sql(f"insert into {name} {ORDERS}").collect()
        merge = f"merge into {name} t using (select id from range(0, 800, 1, 1) where %s) s on t.id = s.id when matched"
        spark.sql(merge % "id % 7 = 0" + " then delete").collect()
        spark.sql(merge % "id >= 600 and id % 5 = 1" + " then update set amount = t.amount + 100").collect()

    vectors = "'delta.enableDeletionVectors' = 'true'"
    orders("delta_vectors", vectors, "partitioned by (date)")
    v2_checkpoint = "'delta.checkpointPolicy' = 'v2', 'delta.checkpointInterval' = '2'"
    orders("delta_mapped", f"{vectors}, 'delta.columnMapping.mode' = 'id', {v2_checkpoint}")
    orders("iceberg_positions", f"'format-version' = '2', {MERGE_ON_READ}")
    orders("iceberg_vectors", f"'format-version' = '3', {MERGE_ON_READ}")
    create("iceberg_equality", f"'format-version' = '2', {MERGE_ON_READ}", "x bigint")
    spark.sql("insert into iceberg_equality select id from range(0, 10, 1, 1)").collect()
    spark.sql("delete from iceberg_equality where x = 3").collect()
    spark.stop()
    server.stop()


if __name__ == "__main__":
    SCRATCH.mkdir()
    {"spark": with_spark, "sail": with_sail}[sys.argv[1]]()
    for table in SCRATCH.glob("[!.]*"):
        shutil.rmtree(HERE / table.name, ignore_errors=True)
        shutil.copytree(table, HERE / table.name, ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(SCRATCH)
