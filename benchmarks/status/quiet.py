"""Real tables split at random, so that any incident in batches drawn from them is a false one."""

from benchmarks.status.streams import MAX_HISTORY, columns, load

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
