# New York's flights of 2013, day by day against January.
version: 1
name: flights
schedule: "@daily"
time_column: date
window: 1d
reference:
  path: ../../data/flights
  start: 2013-01-01
  end: 2013-02-01
live:
  path: ../../data/flights
features:
  dep_time: {}
  dep_delay: {units: minutes}
  arr_delay: {units: minutes}
  air_time: {units: minutes}
  distance: {units: miles}
  carrier: {}
  origin: {}
  dest: {}
history: ../../history
export:
  textfile: ../../metrics/flights.prom
