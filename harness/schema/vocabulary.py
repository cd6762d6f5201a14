"""The words in column names that hint at a column's meaning."""

# These three sets decide what is an identifier, so stored data fingerprints depend on them.
ID_WORDS = frozenset({"id", "key", "uuid", "guid", "uid", "pk"})
NUMBER_WORDS = frozenset(
    {"number", "num", "no", "nr", "nbr", "#", "ref", "reference", "index", "idx", "row", "unnamed"}
)
MEASURE_WORDS = frozenset({
    "amount", "amt", "price", "cost", "value", "balance", "total", "sum", "income", "salary", "fee", "cents",
    "count", "cnt", "score", "age", "distance", "duration", "limit", "revenue", "betrag", "montant",
    "time", "timestamp", "ts", "dt", "date", "epoch", "seconds", "day", "days", "step",
    "tenure", "minutes", "hours", "weeks", "months", "years",
})  # fmt: skip

ENTITY_WORDS = frozenset({
    "customer", "cust", "client", "user", "account", "acct", "acc", "card", "cc", "pan", "iban", "device", "member",
    "merchant", "terminal", "seller", "buyer", "payer", "payee", "sender", "recipient", "borrower", "applicant",
    "claimant", "insured", "policy", "policyholder", "cardholder", "holder", "patient", "provider", "subscriber",
    "wallet", "email", "phone", "ip", "profile", "employee", "vendor", "supplier", "kunde", "konto", "cliente",
    "beneficiary", "receiver",
})  # fmt: skip

# A column of many values with such a name classifies rows. The same classes recur in production.
CATEGORY_WORDS = frozenset({
    "category", "type", "kind", "class", "mcc", "zip", "zipcode", "postcode", "postal", "city", "county", "state",
    "region", "country", "job", "occupation", "industry", "sector", "product", "brand", "model", "domain", "browser",
    "currency", "info", "language", "os", "status", "title", "version",
})  # fmt: skip

TIME_WORDS = frozenset({
    "time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "unix", "unixtime", "when", "t",
    "datum", "zeit", "zeitpunkt", "zeitstempel", "fecha", "data", "hora", "heure",
})  # fmt: skip
TIME_UNIT_WORDS = frozenset({"second", "minute", "hour", "day", "week", "month", "quarter", "year"})
STEP_WORDS = frozenset({"step", "timestep", "tick"})
COUNTER_WORDS = STEP_WORDS | {"period", "elapsed"}
# They qualify a time without saying which one it is.
NEUTRAL_WORDS = frozenset({
    "at", "on", "of", "the", "d", "utc", "gmt", "local", "s", "sec", "secs", "seconds", "ms", "millis", "us", "ns",
    "index", "idx", "number", "num", "no", "nr", "id", "key", "counter", "sim", "simulation", "serial",
})  # fmt: skip
EVENT_WORDS = frozenset({
    "transaction", "trans", "txn", "tx", "trx", "tran", "event", "purchase", "purchased", "order", "ordered", "payment",
    "transfer", "claim", "incident", "accident", "loss", "occurred", "application", "applied", "loan", "issue",
    "issued", "origination", "filed", "submitted", "submission", "booked", "booking", "click", "request", "requested",
    "auth", "authorization", "authorisation", "sale", "invoice", "activity", "session", "login", "checkout", "placed",
    "withdrawal", "deposit", "trade", "charge", "buchung", "buchungsdatum", "buchungstag", "transaktion", "compra",
})  # fmt: skip
# The event, unless the name also has an entity word: `created_at`, but not `account_created`.
CREATION_WORDS = frozenset({"created", "creation", "create", "opened", "open", "opening", "start", "started"})
ISSUE_WORDS = frozenset({"issue", "issued"})
# Dates that describe an entity's past.
PRIOR_WORDS = frozenset({
    "birth", "birthday", "birthdate", "dateofbirth", "dob", "born", "geburtsdatum", "nacimiento", "naissance",
    "signup", "signed", "sign", "registration", "registered", "register", "reg", "join", "joined", "joining", "since",
    "enrolled", "enrollment", "enrolment", "onboarded", "onboarding", "activation", "activated", "bind", "inception",
    "hire", "hired", "founded", "first", "earliest", "last", "latest", "previous", "prev", "prior", "past", "history",
    "historical", "membership", "tenure", "age", "manufacture", "built", "model", "vehicle", "auto", "car", "kyc",
})  # fmt: skip
# Beside an event word, these say which kind of event it is: `auto_claim_date`, `payment_completed_at`.
EVENT_QUALIFIER_WORDS = frozenset({"auto", "car", "vehicle", "completed"})
# Dates that follow the event, whatever its label.
LATER_WORDS = frozenset({
    "end", "ended", "expiry", "expiration", "expires", "expire", "exp", "due", "maturity", "next", "renewal", "updated",
    "update", "modified", "ship", "shipped", "shipping", "delivery", "delivered", "settlement", "settled", "completed",
    "export", "exported", "extract", "extracted", "snapshot", "loaded", "etl", "ingested", "until",
})  # fmt: skip
# Values that are recorded once the outcome is known.
OUTCOME_WORDS = frozenset({
    "chargeback", "refund", "refunded", "recovered", "recovery", "recoveries", "dispute", "disputed", "reversal",
    "reversed", "close", "closed", "closing", "closure", "resolved", "resolution", "investigation", "investigated",
    "reviewed", "review", "decision", "decided", "confirmed", "cancelled", "canceled", "cancellation", "writeoff",
    "label", "labeled", "labelled", "outcome",
})  # fmt: skip
INVESTIGATOR_WORDS = frozenset({"analyst", "investigator", "reviewer", "adjuster", "auditor", "verdict"})
