import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

// startBroker returns a broker that lives until stop(), or at the latest as long as this process.
export async function startBroker(...flags) {
  const child = spawn("pulsar-daemon", ["run", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn");
  const closed = once(child, "close");
  for await (const line of createInterface({ input: child.stdout })) {
    const addresses = JSON.parse(line);
    return {
      ...addresses,
      async control(call) {
        const response = await fetch(`${addresses.webServiceUrl}/pulsarkit/v1/test/${call}`, { method: "POST" });
        const body = await response.text();
        if (!response.ok) throw new Error(`${call}: ${body}`);
      },
      async stop() {
        child.stdin.end();
        await closed;
      },
    };
  }
  throw new Error("the broker did not start");
}
