"""Scenarios that played no part in the design. Score a finished design on them; never tune here."""

from benchmarks.accuracy.scenarios import Recipe

RECIPES = [
    Recipe(
        "AER/Affairs",
        "rating ~ gender age yearsmarried children religiousness education affairs",
        "small",
        "",
        80,
    ),
    Recipe(
        "AER/CPS1985",
        "wage ~ education experience gender occupation union married region",
        "small",
        "experience",
        100,
    ),
    Recipe(
        "AER/EquationCitations", "cites ~ journal pages mainequations appequations", "tilt", "pages"
    ),
    Recipe("AER/Fertility2", "work ~ morekids age afam hispanic other", "group", "age"),
    Recipe(
        "AER/GSOEP9402",
        "log:income ~ kids size meducation memployment marital state",
        "unseen",
        "state",
    ),
    Recipe(
        "AER/HealthInsurance",
        "family ~ age gender married selfemp region ethnicity education",
        "unseen",
        "education",
    ),
    Recipe(
        "AER/HousePrices",
        "price ~ lotsize bedrooms bathrooms stories driveway aircon garage prefer",
        "small",
        "lotsize",
        100,
    ),
    Recipe(
        "AER/Medicaid1986",
        "visits ~ children age income health1 health2 access married school",
        "none",
    ),
    Recipe(
        "AER/PSID1976",
        "fincome ~ hours age education hhours hage heducation hwage city",
        "group",
        "hwage",
    ),
    Recipe(
        "AER/SwissLabor",
        "income ~ participation age education youngkids oldkids foreign",
        "group",
        "age",
    ),
    Recipe(
        "AER/USSeatBelts",
        "fatalities ~ log:miles speed65 drinkage alcohol log:income age",
        "time",
        "year",
    ),
    Recipe(
        "carData/Arrests", "checks ~ released colour age sex employed citizen year", "time", "year"
    ),
    Recipe(
        "carData/BEPS",
        "Europe ~ vote age Blair Hague Kennedy political.knowledge gender",
        "tilt",
        "age",
    ),
    Recipe("carData/KosteckiDillon", "airq ~ time dos age medication headache sex", "none"),
    Recipe(
        "causaldata/black_politicians",
        "medianhhincom ~ totalpop blackpercent urbanpercent statessquireindex leg_democrat south",
        "tilt",
        "urbanpercent",
    ),
    Recipe(
        "causaldata/castle",
        "homicide ~ robbery assault burglary unemployrt poverty",
        "time",
        "year",
    ),
    Recipe(
        "causaldata/restaurant_inspections",
        "inspection_score ~ Year NumberofLocations Weekend",
        "time",
        "Year",
    ),
    Recipe(
        "causaldata/texas",
        "log:bmprison ~ alcohol income ur poverty black perc1519 aidscapita",
        "time",
        "year",
    ),
    Recipe("DAAG/psid1", "re78 ~ age educ black hisp marr nodeg re74 re75", "group", "age"),
    Recipe("DAAG/spam7", "log:crl.tot ~ dollar bang money n000 make yesno", "tilt", "bang"),
    Recipe("lme4/InstEval", "y ~ studage lectage service as:dept", "unseen", "dept"),
    Recipe("MASS/Boston", "medv ~ crim nox rm age dis tax ptratio lstat", "small", "", 120),
    Recipe("nlme/Remifentanil", "log:conc ~ log:Time Rate Age Sex Wt LBM", "group", "Age"),
    Recipe("nlme/Spruce", "logSize ~ days Tree", "unseen", "Tree"),
    Recipe("plm/Produc", "log:gsp ~ log:pcap log:pc log:emp unemp", "time", "year"),
    Recipe("Stat2Data/Hawks", "Weight ~ Wing Culmen Tail Age", "group", "Wing"),
    Recipe(
        "Stat2Data/Pines",
        "Hgt97 ~ Hgt90 Diam97 Needles97 Deer95 Cover95 Fert Spacing",
        "group",
        "Diam97",
    ),
    Recipe(
        "Stat2Data/GrinnellHouses",
        "SalePrice ~ Bedrooms Baths SquareFeet YearBuilt",
        "tilt",
        "SquareFeet",
    ),
]
