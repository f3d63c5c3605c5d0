namespaces:
  public/expiring:
    policies:
      messageTTL: 1h
  public/deduplicated:
    policies:
      deduplication: true
topics:
  public/expiring/offers:
    subscriptions: [audit]
