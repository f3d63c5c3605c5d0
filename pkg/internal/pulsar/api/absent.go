package api

// These documents give an absent field another value than zero, as Pulsar's classes do.

// UnmarshalJSON takes an absent limit for none.
func (r *PublishRate) UnmarshalJSON(data []byte) error {
	type plain PublishRate
	*r = PublishRate{Messages: -1, Bytes: -1}
	return Unmarshal(data, (*plain)(r))
}

// UnmarshalJSON takes an absent limit for none, and an absent period for 30 seconds.
func (r *SubscribeRate) UnmarshalJSON(data []byte) error {
	type plain SubscribeRate
	*r = SubscribeRate{PerConsumer: -1, PeriodSeconds: 30}
	return Unmarshal(data, (*plain)(r))
}

// UnmarshalJSON takes an absent number of bookies for 2.
func (p *Persistence) UnmarshalJSON(data []byte) error {
	type plain Persistence
	*p = Persistence{Ensemble: 2, WriteQuorum: 2, AckQuorum: 2}
	return Unmarshal(data, (*plain)(p))
}
