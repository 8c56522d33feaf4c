"""Every constant that was chosen by judgement or by measurement, each with its reason.

The figures come from `python -m benchmarks.replay`. Constants that only trade time for precision, such as a number of
draws, stay beside the code that uses them.
"""

# Drift

# The least W1, in standard deviations, that warns and that is critical. For a normal column, 0.1 is the shift at which
# about one row in 25 changes sides of the median, and 0.25 one in 10.
DRIFT_WARNING, DRIFT_CRITICAL = 0.1, 0.25
# A tail view of the joint check is zero for most rows, so the same change scores about a fifth as much in it.
TAIL_WARNING, TAIL_CRITICAL = 0.02, 0.1
# Chance reaches a critical threshold this many times less often than a warning.
CRITICAL_RARITY = 20
# With fewer windows than this, Student's t has so few degrees of freedom that a bound would say nothing.
MIN_WINDOWS = 5
# A reference's window is an outlier if the others would give its like with this probability, and it is critically far.
OUTLIER_ALPHA = 1e-4
# More spells of outliers than this, or than one in each week of daily windows, are a rhythm and no accident.
MOST_SPELLS = 3
# A season with fewer windows than this also learns from the others. At 14, the bound has nearly reached its limit.
SLOT_WINDOWS = 14
# Drift pages when its step is this many times any recent one. Rain, prices and holidays have tails too heavy for a
# bound alone, which paged in up to a tenth of the windows of a table. So do labels that come and go.
JUMP = 2.0
# Drift that hovers just under its threshold is over after this many windows, so that one creep is one incident.
QUIET_WINDOWS = 3

# The joint check, in units of the whitened rows

# The views' shares of its false-alarm rate. Residuals get most, since there are several for each column.
VIEW_WEIGHTS = {"residual": 0.45, "shift": 0.2, "spread": 0.2, "neighbour": 0.1, "pair": 0.05}
# A residual's tail begins beyond this share of the reference's rows. That of the distance to the nearest neighbour is
# wider: a new class of handwritten digit lies only a little further out than the old ones, and showed twice as clearly.
RESIDUAL_TAIL, NEIGHBOUR_TAIL = 0.025, 0.1
# Residuals under this size are not counted, and a tail begins at twice this at least. Rounding money to whole units
# moves nearly collinear columns by about as much.
RESIDUAL_MARGIN = 0.5
# Relations vary further in a year than a month shows: on the flights, the winds alone made a third of the days alarm.
# So where windows differ at all, a relation must be as broken as shuffling this share of the rows would leave it.
BROKEN_SHARE = 0.2
# One row counts for at most this much in a view, so that a single far row is not worth many.
LARGEST_EXCESS = 3.0

# Variation between windows

# Real window effects have heavier tails than the normal, however many windows show their size.
TAIL_DEGREES = 10
# Of a reference's windows, this many are taken to be sound. A weekend is 2 days in 7, so it is never left out whole.
SOUND_SHARE = 0.75

# Broken data. Each pair is the least score that warns, and the least that is critical, however steady the windows are.

# Eight of each weekday, for a daily monitor. Rare but ordinary days are forgotten too soon with fewer.
SOUND_WINDOWS = 56
# A monitor knows how its windows vary when it has seen this many, which for a daily one is each weekday once...
KNOWN_WINDOWS = 7
# ...and has missed no more than this many since. After four weeks, a season may have passed unseen.
UNSEEN_WINDOWS = 28
# A column that was constant has come alive when it has varied in this many windows in a row. No wet spell is as long.
ALIVE_WINDOWS = 2 * KNOWN_WINDOWS
# A change that spoils no row stops paging after a week and this many windows. One shop's orders fell by 60% for good.
SETTLED_WINDOWS = 3
# The share of rows that a fault has spoilt: emptied, filled, repeated or mismatched.
SPOILT = (0.05, 0.1)
# Gaps come in runs below this ratio of von Neumann's, which is 1 for chance.
IN_RUNS = 0.4
# The share of a window's values that a routine outage must take to page. Two tables of air quality paged for shorter
# ones in 3% and 10% of their windows.
LONG_OUTAGE = 0.5
# The share of rows in a label that comes or goes, or that is out of bounds. Unlike gaps, these are not everyday events.
FOREIGN = (0.02, 0.05)
# The same, where two signs agree: a label goes as another of its size comes, or one value is both new and detached.
CORROBORATED = (0.004, 0.008)
# The same, where a third sign agrees: the new label is another spelling of the one that went.
RESPELT = (0.001, 0.002)
# The share of rows that seem mismatched. Relations follow the mix of rows, and loosen by up to a quarter by that.
MISMATCHED = (0.25, 0.3)
# A correlation is bounded, and its falls have a far shorter tail than Student's t. At this many times its share of the
# false-alarm rate, the relation check pages in under 1 in 200 windows of a column of weather.
RELATION_LENIENCY = 20
# The share of texts whose form has changed. It also follows the mix of rows a little.
RESHAPED = (0.2, 0.3)
# Gaps alarm at this many times the most that a month of sound windows has had, however wide the bound. Without it, the
# cancellations of one January let half the flights go unreported.
RECORD_RATIO = 3
# A value that holds this many times its usual share is a fill, and not a shift in the population.
FILL_RATIO = 3
# Where new labels are routine, their sizes are heavy-tailed. One stands out at this many times their upper quartile.
BURST_RATIO = 10
# In doublings. The nearest common units are 10 or 12 times apart, and real quantities do change fourfold.
RESCALED = (2.5, 3.0)
# The same, for the smallest values alone. They are a weaker sign than the median, and so take one doubling more.
SHRUNK = (RESCALED[0] + 1, RESCALED[1] + 1)
# In doublings of the rows that differ from the commonest value: fewer than one in 16 of them is left.
STUCK = (4.0, 4.0)
# In doublings of a rare flag's rate: threefold warns. It never pages, since the population may be the cause.
RARE_RATE = 1.6
# In doublings of the usual range: values lie about 3, or 4, whole ranges from the quartile on the other side.
FAR = (1.5, 2.0)
# In doublings of the rows. Holidays take a third off the flights. A surge is seldom a fault unless rows are repeated.
# One lost file of two is critical.
FEWER_ROWS, MORE_ROWS = (0.7, 0.9), (1.0, 3.0)
# The share of the usual rows whose time is now empty. Clocks that go forward leave one part in 24 empty.
EMPTY_TIME = (0.08, 0.2)
# Two columns are related, or a column follows the time, from this rank correlation on.
RELATED = 0.5
# One column's gaps imply another's if this share of them do. Sources that fail together still differ in a few rows.
IMPLIED = 0.9

# A model's performance. The figures come from `python -m benchmarks.model`.

# The share of `false_alarm_rate` that goes to a model's checks.
MODEL_BUDGET = 0.2
# The least change for the worse that warns and that pages. A fall of 5 points of accuracy must alarm and one of 1 point
# must not, and the estimate's error lies between them. The metrics of one class move about twice as far.
HARMS = {
    "accuracy": (0.025, 0.06),
    "roc_auc": (0.04, 0.09),
    "precision": (0.06, 0.15),
    "recall": (0.06, 0.15),
    "f1": (0.05, 0.12),
    "calibration": (0.05, 0.12),
}
# The same for a loss, as a share of the reference's; for the bias, of its RMSE. At 0.85, 2.5 points of accuracy are a
# sixth more errors.
RELATIVE_HARMS = {"log_loss": (0.2, 0.5), "mae": (0.2, 0.5), "rmse": (0.25, 0.6), "bias": (0.3, 0.7)}
# Variation between the reference's windows adds at most this many times the least harm to a warning threshold. However
# unsteady a model has been, a doubled error must page.
MOST_LEARNT_HARM = {"performance": 2.5, "estimated_performance": 1.0}
# A verdict needs this share of the labels that the reference has. The rest can then move accuracy by a tenth at most.
COVERAGE_NEEDED = 0.9
# Up to this share of the rows may be left out for outputs that cannot be used, as for the `coverage` check.
FAULTY_OUTPUTS = 0.01

# The estimate without labels

# The least labelled rows to learn from: each fold's trees then have a few leaves.
ESTIMATOR_ROWS = 200
# The reference is cut into this many stretches of rows, which go to the two folds in turn.
STRETCHES = 8
BOOSTING: dict[str, float] = {
    "max_iter": 40,
    "learning_rate": 0.15,
    "max_leaf_nodes": 16,
    "min_samples_leaf": 30,
    "l2_regularization": 5,
    "max_bins": 63,
}
# An input's bin is suspect when its share has risen by this much. Past WHOLLY_SUSPECT of the rows, all of them are.
SUSPECT_SHARE, WHOLLY_SUSPECT = 0.03, 0.6
# With one input broken, a model is taken to keep this share of what it knows better than the estimate's own trees.
KNOWLEDGE_KEPT = 0.75
# Under this share of nulls, the reference says little of what a null means.
RARELY_MISSING = 0.05
# A change of units is looked for past this factor. On the flights, delays times 100 still tell early from late, and
# leaving them out put the estimate 22 points too low.
UNIT_FACTOR = 5.0
# So many suspect inputs are each tried alone. Each costs one more fit.
MOST_SUSPECTS = 3
# The estimate's standard error grows by this share of its distance from the reference's value, and by this many of one
# row's standard deviations for each unit of total variation in a relevant input.
MOVE_ERROR, SHIFT_ERROR = 0.25, 0.15
# Labels contradict the estimate when they lie this many of its standard errors away. It is relied on again after so
# many windows in a row in which they do not.
ESTIMATE_MISS, AGREEING_WINDOWS = 3.0, 3
# However alike neighbouring periods of the reference are, they count as this many. With fewer, Student's t has one
# degree of freedom, and the interval would say nothing.
LEAST_PERIODS = 3
# The estimate's errors are kept for this many windows, with or without labels. It was not tuned: it is two months of
# daily windows, so labels that come a month late still leave a month of pairs to learn from.
ERROR_WINDOWS = 60
