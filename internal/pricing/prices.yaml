# US dollars per million tokens, from Anthropic's list prices. docs/cost.md describes the format.
webSearchesPerThousand: 10
usOnlyMultiplier: 1.1
models:
  claude-fable-5-2:
    input: 8
    output: 40
    cacheRead: 0.2
    cacheWrite5m: 10
    cacheWrite1h: 16
    fast: {input: 16, output: 80, cacheRead: 0.4, cacheWrite5m: 20, cacheWrite1h: 32}
  claude-mythos-5-2: {input: 8, output: 40, cacheRead: 0.2, cacheWrite5m: 10, cacheWrite1h: 16}
  claude-fable-5-1: {input: 10, output: 50, cacheRead: 0.25, cacheWrite5m: 12.5, cacheWrite1h: 20}
  claude-mythos-5-1: {input: 10, output: 50, cacheRead: 0.25, cacheWrite5m: 12.5, cacheWrite1h: 20}
  claude-fable-5: {input: 10, output: 50, cacheRead: 1, cacheWrite5m: 12.5, cacheWrite1h: 20}
  claude-mythos-5: {input: 10, output: 50, cacheRead: 1, cacheWrite5m: 12.5, cacheWrite1h: 20}

  claude-opus-5-6: {input: 4, output: 20, cacheRead: 0.2, cacheWrite5m: 5, cacheWrite1h: 8}
  claude-opus-5-5:
    input: 4
    output: 20
    cacheRead: 0.2
    cacheWrite5m: 5
    cacheWrite1h: 8
    fast: {input: 8, output: 40, cacheRead: 0.4, cacheWrite5m: 10, cacheWrite1h: 16}
  claude-opus-5:
    input: 5
    output: 25
    cacheRead: 0.5
    cacheWrite5m: 6.25
    cacheWrite1h: 10
    fast: {input: 10, output: 50, cacheRead: 1, cacheWrite5m: 12.5, cacheWrite1h: 20}
  claude-opus-4-8:
    input: 5
    output: 25
    cacheRead: 0.5
    cacheWrite5m: 6.25
    cacheWrite1h: 10
    fast: {input: 10, output: 50, cacheRead: 1, cacheWrite5m: 12.5, cacheWrite1h: 20}
  claude-opus-4-7: {input: 5, output: 25, cacheRead: 0.5, cacheWrite5m: 6.25, cacheWrite1h: 10}
  claude-opus-4-6: {input: 5, output: 25, cacheRead: 0.5, cacheWrite5m: 6.25, cacheWrite1h: 10}
  claude-opus-4-5: {input: 5, output: 25, cacheRead: 0.5, cacheWrite5m: 6.25, cacheWrite1h: 10}
  claude-opus-4-1: {input: 15, output: 75, cacheRead: 1.5, cacheWrite5m: 18.75, cacheWrite1h: 30}
  claude-opus-4: {input: 15, output: 75, cacheRead: 1.5, cacheWrite5m: 18.75, cacheWrite1h: 30}

  claude-sonnet-5-6: {input: 2, output: 10, cacheRead: 0.1, cacheWrite5m: 2.5, cacheWrite1h: 4}
  claude-sonnet-5-5: {input: 2, output: 10, cacheRead: 0.1, cacheWrite5m: 2.5, cacheWrite1h: 4}
  claude-sonnet-5: {input: 2, output: 10, cacheRead: 0.2, cacheWrite5m: 2.5, cacheWrite1h: 4}
  claude-sonnet-4-6: {input: 3, output: 15, cacheRead: 0.3, cacheWrite5m: 3.75, cacheWrite1h: 6}
  claude-sonnet-4-5: {input: 3, output: 15, cacheRead: 0.3, cacheWrite5m: 3.75, cacheWrite1h: 6}
  claude-sonnet-4: {input: 3, output: 15, cacheRead: 0.3, cacheWrite5m: 3.75, cacheWrite1h: 6}
  claude-3-7-sonnet: {input: 3, output: 15, cacheRead: 0.3, cacheWrite5m: 3.75, cacheWrite1h: 6}

  claude-haiku-5-5:
    input: 0.1
    output: 0.5
    cacheRead: 0.01
    cacheWrite5m: 0.125
    cacheWrite1h: 0.2
    longPrompt: {input: 0.5, output: 2.5, cacheRead: 0.05, cacheWrite5m: 0.625, cacheWrite1h: 1}
  claude-haiku-4-5: {input: 1, output: 5, cacheRead: 0.1, cacheWrite5m: 1.25, cacheWrite1h: 2}
  claude-3-5-haiku: {input: 0.8, output: 4, cacheRead: 0.08, cacheWrite5m: 1, cacheWrite1h: 1.6}
