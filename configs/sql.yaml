# New rows of a table, and of a query, with one batch for each day or hour.
monitors:
  - name: prices
    source:
      sql: ${DATABASE_URL}  # postgresql+psycopg://user:password@host/database
      table: serving.requests
      cursor: id
      split: {column: created_at, every: day}
    schedule: "@daily"
    no_data_after: 2d
    alerts: ["${ALERT_URL}"]

  - name: demand
    source:
      sql: ${DATABASE_URL}
      query: SELECT id, created_at, temp, hum, hr FROM forecasts WHERE city = :city
      params: {city: Oslo}
      cursor: created_at
      key: id
      start: 2026-01-01
      split: {column: created_at, every: hour}
    schedule: "5 * * * *"
    alerts: ["${ALERT_URL}"]
