"""Scenarios that played no part in the design. Score a finished design on them; never tune here."""

from benchmarks.accuracy.scenarios import Recipe

RECIPES = [
    Recipe(
        "AER/CollegeDistance",
        "score ~ gender ethnicity fcollege mcollege home urban unemp wage distance "
        "tuition education income",
        "group",
        "tuition",
    ),
    Recipe("AER/CPSSW9204", "earnings ~ degree gender age", "tilt", "age"),
    Recipe(
        "AER/CreditCard",
        "expenditure ~ reports age income owner selfemp dependents months majorcards active",
        "small",
        "income",
        100,
    ),
    Recipe(
        "AER/DoctorVisits",
        "visits ~ gender age income illness reduced health private freepoor nchronic lchronic",
        "tilt",
        "illness",
    ),
    Recipe(
        "AER/GSS7402",
        "kids ~ age education year siblings ethnicity city16 lowincome16 immigrant",
        "time",
        "year",
    ),
    Recipe(
        "AER/Guns",
        "log:violent ~ prisoners afam cauc male population income density law",
        "time",
        "year",
    ),
    Recipe(
        "AER/HMDA",
        "pirat ~ hirat lvrat chist mhist phist unemp selfemp condomin single hschool",
        "none",
    ),
    Recipe("AER/Municipalities", "expenditures ~ revenues grants", "time", "year"),
    Recipe(
        "AER/STAR",
        "math1 ~ read1 gender ethnicity star1 lunch1 school1 experience1 as:schoolid1",
        "unseen",
        "schoolid1",
    ),
    Recipe(
        "carData/Chile",
        "statusquo ~ region population sex age education income vote",
        "unseen",
        "vote",
    ),
    Recipe("carData/GSSvocab", "vocab ~ year gender nativeBorn age educ", "time", "year"),
    Recipe("carData/SLID", "wages ~ education age sex language", "tilt", "age"),
    Recipe("carData/Wells", "log:arsenic ~ distance education association switch", "none"),
    Recipe(
        "causaldata/abortion", "lnr ~ age race sex crack alcohol income ur poverty", "time", "year"
    ),
    Recipe(
        "causaldata/adult_services",
        "lnw ~ age_cl appearance_cl bmi schooling provider_second reg hot massage_cl llength",
        "small",
        "",
        80,
    ),
    Recipe(
        "causaldata/close_college",
        "lwage ~ nearc4 educ black smsa south married exper",
        "group",
        "exper",
    ),
    Recipe(
        "causaldata/close_elections_lmb",
        "score ~ demvoteshare democrat lagdemocrat lagdemvoteshare",
        "time",
        "year",
    ),
    Recipe(
        "causaldata/cps_mixtape",
        "re78 ~ age educ black hisp marr nodegree re74 re75",
        "tilt",
        "re75",
    ),
    Recipe(
        "causaldata/nhefs",
        "wt82 ~ wt71 ht age sex race school smokeintensity smokeyrs qsmk as:exercise as:active",
        "small",
        "wt71",
        120,
    ),
    Recipe("DAAG/dengue", "humid ~ temp temp90 h10pix trees Ymin", "group", "Xmin"),
    Recipe(
        "DAAG/nassCDS",
        "injSeverity ~ dvcat airbag seatbelt frontal sex ageOFocc yearVeh occRole",
        "group",
        "ageOFocc",
    ),
    Recipe("MASS/nlschools", "lang ~ IQ GS SES COMB", "group", "SES"),
    Recipe("nlme/Milk", "protein ~ Time Diet Cow", "unseen", "Cow"),
    Recipe("plm/Cigar", "sales ~ price pop16 cpi ndi pimin", "time", "year"),
    Recipe("plm/EmplUK", "log:emp ~ log:wage log:capital log:output as:sector", "group", "capital"),
    Recipe("plm/LaborSupply", "lnhr ~ lnwg kids age disab", "none"),
    Recipe(
        "plm/Males",
        "wage ~ school exper union ethn married health industry occupation",
        "unseen",
        "industry",
    ),
    Recipe(
        "plm/RiceFarms",
        "goutput ~ size status varieties seed urea phosphate totlabor wage",
        "small",
        "size",
        100,
    ),
    Recipe("plm/SumHes", "log:gdp ~ opec com log:pop sr year", "group", "pop"),
    Recipe(
        "Stat2Data/Kershaw",
        "EndSpeed ~ StartSpeed HDev VDev HPos VPos PitchType",
        "time",
        "BatterNumber",
    ),
    Recipe("Stat2Data/MathPlacement", "PlcmtScore ~ ACTM GPAadj Rank Size", "tilt", "ACTM"),
    Recipe(
        "Stat2Data/NCbirths",
        "BirthWeightOz ~ Plural Sex MomAge Weeks Marital Gained Smoke MomRace",
        "group",
        "-Weeks",
    ),
]
