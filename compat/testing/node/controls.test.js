// The controls, as an application on the WebSocket API meets them. No test sleeps, and all share one broker.
import assert from "node:assert/strict";
import { on, once } from "node:events";
import { after, before, beforeEach, describe, test } from "node:test";

import WebSocket from "ws";

import { startBroker } from "./broker.js";

describe("the controls", { timeout: 60_000 }, () => {
  let broker;
  before(async () => (broker = await startBroker("--setup", "../setup.yaml")));
  beforeEach(() => broker.control("reset"));
  after(() => broker.stop());

  async function open(path) {
    const socket = new WebSocket(`${broker.webServiceUrl.replace("http", "ws")}/ws/v2/${path}`);
    const frames = on(socket, "message");
    const closed = once(socket, "close");
    await once(socket, "open");
    return { socket, closed, next: async () => JSON.parse((await frames.next()).value[0]) };
  }

  async function subscribe(topic) {
    const { closed, next } = await open(`consumer/persistent/${topic}/audit?subscriptionType=Shared`);
    return { closed, receive: async () => atob((await next()).payload) };
  }

  async function produce(topic) {
    const { socket, next } = await open(`producer/persistent/${topic}`);
    const post = (text, fields) => socket.send(JSON.stringify({ payload: btoa(text), context: text, ...fields }));
    async function send(text, fields) {
      post(text, fields);
      const { result, context } = await next();
      assert.deepEqual({ result, context }, { result: "ok", context: text });
    }
    return { post, send };
  }

  test("a delay of 24 hours", async () => {
    const consumer = await subscribe("public/default/orders");
    const producer = await produce("public/default/orders");
    await producer.send("tomorrow", { deliverAfterMs: 24 * 3600 * 1000 });
    await broker.control("advance?length=23h");
    await producer.send("today");
    assert.equal(await consumer.receive(), "today");
    await broker.control("advance?length=1h");
    assert.equal(await consumer.receive(), "tomorrow");
  });

  test("a TTL", async () => {
    const producer = await produce("public/expiring/offers");
    await producer.send("stale");
    await broker.control("advance?length=45m");
    await producer.send("fresh");
    await broker.control("advance?length=45m");
    const consumer = await subscribe("public/expiring/offers");
    assert.equal(await consumer.receive(), "fresh");
  });

  test("a redelivery after a dropped connection", async () => {
    const first = await subscribe("public/default/orders");
    const bystander = await produce("public/default/invoices");
    const producer = await produce("public/default/orders");
    await producer.send("open");
    assert.equal(await first.receive(), "open");
    await broker.control("drop-connections?topic=orders");
    await first.closed;
    const second = await subscribe("public/default/orders");
    assert.equal(await second.receive(), "open");
    await bystander.send("still connected");
  });

  test("a lost receipt", async () => {
    const consumer = await subscribe("public/default/orders");
    const producer = await produce("public/default/orders");
    await broker.control("lose-receipts?count=1");
    producer.post("unconfirmed");
    assert.equal(await consumer.receive(), "unconfirmed");
    await producer.send("confirmed"); // It checks that the first receipt to come is this one's.
  });
});
