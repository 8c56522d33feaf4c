# A model that predicts late arrivals. Its labels come in a table of their own, days after the flights.
version: 1
name: arrivals
schedule: "@daily"
time_column: date
window: 1d
reference:
  path: ../../data/arrivals/scored
  start: 2013-01-15
  end: 2013-02-08
live:
  path: ../../data/arrivals/scored
features:
  dep_delay: {units: minutes}
  sched_dep_time: {}
  distance: {units: miles}
model:
  task: binary
  prediction: prediction
  probability: probability
  target: {path: ../../data/arrivals/labels, column: late, join_on: flight_id, within: 3d}
  metrics: [accuracy, roc_auc]
history: ../../history
export:
  textfile: ../../metrics/arrivals.prom
