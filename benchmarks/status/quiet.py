"""Real tables split at random, so that any incident in batches drawn from them is a false one."""

from contextlib import suppress

import numpy as np

import drift_monitor as dm
from benchmarks.status.streams import MAX_HISTORY, columns, load
from benchmarks.timing import print_table
from tests.policy.watch import Watch

MINUTES = 24 * 60

FORMULAS = {
    "ggplot2/diamonds": "price ~ carat cut color clarity depth table",
    "AER/CPS1988": "wage ~ education experience ethnicity smsa region parttime",
    "AER/DoctorVisits": "visits ~ gender age income illness reduced health private",
    "AER/NMES1988": "visits ~ hospital health chronic adl age gender school income insurance",
    "carData/SLID": "wages ~ education age sex language",
    "causaldata/cps_mixtape": "re78 ~ age educ black hisp marr nodegree re74 re75",
    "COUNT/azpro": "los ~ procedure sex age75 admit as:hospital",
    "DAAG/nassCDS": "injSeverity ~ dvcat airbag seatbelt frontal sex ageOFocc yearVeh occRole",
    "Ecdat/BudgetFood": "wfood ~ totexp age size town sex",
    "Ecdat/PSID": "earnings ~ age educatn hours kids married",
    "mlmRev/Chem97": "score ~ gender age gcsescore",
    "modeldata/check_times": "check_time ~ authors imports suggests r_count r_size src_count",
    "modeldata/credit_data": "Amount ~ Seniority Home Time Age Marital Job Expenses Income Price",
    "modeldata/deliveries": "time_to_delivery ~ hour day distance item_01 item_02 item_10",
    "modeldata/hotel_rates": "avg_price_per_room ~ lead_time adults meal country historical_adr",
    "modeldata/lending_club": "int_rate ~ funded_amnt term annual_inc revol_util addr_state",
    "openintro/loans_full_schema": "loan_amount ~ annual_income term debt_to_income loan_purpose",
    "openintro/yrbss": "weight ~ age gender height physically_active_7d race",
    "plyr/baseball": "rbi ~ g ab h X2b X3b hr bb so",
    "wooldridge/k401ksubs": "nettfa ~ inc age marr male fsize e401k pira",
}


def tables():
    """Yield each table's name, training rows, target, and the pool of its other rows.

    Every row has a target. Nulls in the features, outliers and rare levels are left in. Draw
    batches from the pool with replacement. With heavy tails, the pool's MSE can differ from the
    training MSE by chance, and that difference is then in every batch.
    """
    for name, formula in FORMULAS.items():
        frame = columns(load(name), formula)
        target = frame.columns[-1]
        frame = frame.dropna(subset=target).sample(frac=1, random_state=1, ignore_index=True)
        cut = min(len(frame) // 2, MAX_HISTORY)
        yield name, frame[:cut], target, frame[cut:]


def false_incidents(baseline, pool, seed, *, batches, size, per_day, label_every):
    """Count the incidents in batches drawn from a pool.

    Half of the rows of each ``label_every``-th batch get their labels three batches later.
    """
    watch, frames = Watch(seed, fitted=baseline), {}
    for number in range(batches):
        frame = pool.iloc[watch.rng.integers(len(pool), size=size)]
        watch.batch(frame, number / per_day)
        if label_every and not number % label_every:
            frames[number] = frame[: size // 2]
        if (due := number - 3) in frames:
            with suppress(dm.InputError):  # A few rows can all have a null.
                watch.labels(frames.pop(due), due)
    return watch.state.health.incidents


def main():
    """Give each table another size of batch, and every other one labels."""
    rows = []
    for seed, (name, training, target, pool) in enumerate(tables(), start=200):
        baseline, size, labelled = dm.fit(training, target), [20, 50, 200][seed % 3], seed % 2
        year = {"batches": 365, "size": size, "per_day": 1, "label_every": labelled}
        week = {"batches": 7 * MINUTES, "size": size // 4, "per_day": MINUTES}
        week["label_every"] = 10 * labelled
        found = [false_incidents(baseline, pool, seed, **plan) for plan in (year, week)]
        rows.append([name, size, size // 4, "yes" if labelled else "no", *found])
    rows.append(["All", "", "", "", *np.sum([row[-2:] for row in rows], axis=0)])
    headings = ["Table", "Rows a day", "Rows a minute", "Labels", "In a year", "In a week"]
    print_table("False incidents", headings, rows)


if __name__ == "__main__":
    main()
