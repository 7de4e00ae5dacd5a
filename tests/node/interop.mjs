// Tests the reference broker with Google's client, with and without compression.
//
// Run by tests/it/node.rs, which sets PUBSUB_EMULATOR_HOST.

import assert from "node:assert/strict";
import { on } from "node:events";
import { after, describe, it } from "node:test";

import { Encodings, PubSub, SchemaTypes } from "@google-cloud/pubsub";

// Without this variable, the library would look for credentials and Google Cloud Pub/Sub.
assert.ok(process.env.PUBSUB_EMULATOR_HOST, "PUBSUB_EMULATOR_HOST must be set");

const TIMEOUT_MS = 60_000;
const GRPC_CODES = { invalidArgument: 3, notFound: 5, alreadyExists: 6 };
const COMPRESSION_ALGORITHMS = { identity: 0, gzip: 2 };

/** Returns the next `count` messages, after awaiting `respond` for each. */
async function receiveMessages(subscription, count, respond = (message) => message.ack()) {
  const messages = [];
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  for await (const [message] of on(subscription, "message", { signal })) {
    await respond(message);
    if (messages.push(message) === count) break;
  }
  await subscription.close();
  return messages;
}

for (const [compression, algorithm] of Object.entries(COMPRESSION_ALGORITHMS)) {
  describe(`compression: ${compression}`, () => {
    const client = new PubSub({
      projectId: `node-${compression}`,
      "grpc.default_compression_algorithm": algorithm,
    });
    after(() => client.close());

    async function createResources(name, settings = {}) {
      const [topic] = await client.createTopic(name);
      const [subscription] = await topic.createSubscription(name, settings);
      return { topic, subscription };
    }

    it("creates, updates, lists and deletes resources", async () => {
      const { topic, subscription } = await createResources("admin");
      await assert.rejects(client.createTopic("admin"), { code: GRPC_CODES.alreadyExists });
      await topic.setMetadata({ labels: { team: "sales" } });
      await subscription.setMetadata({ ackDeadlineSeconds: 30 });

      assert.deepEqual((await topic.getMetadata())[0].labels, { team: "sales" });
      assert.equal((await subscription.getMetadata())[0].ackDeadlineSeconds, 30);
      const [subscriptions] = await topic.getSubscriptions();
      assert.deepEqual(
        subscriptions.map(({ name }) => name),
        [subscription.name],
      );

      await subscription.delete();
      await topic.delete();
      assert.deepEqual(await topic.exists(), [false]);
      await assert.rejects(subscription.getMetadata(), { code: GRPC_CODES.notFound });
    });

    it("delivers a message unchanged, and again after a seek", async () => {
      const { topic, subscription } = await createResources("plain");
      const [snapshot] = await subscription.createSnapshot("start");
      const data = Buffer.alloc(200_000, "\x00\xff", "latin1");
      const id = await topic.publishMessage({ data, attributes: { city: "東京" } });

      const [message] = await receiveMessages(subscription, 1);
      assert.equal(message.id, id);
      assert.deepEqual(message.data, data);
      assert.deepEqual(message.attributes, { city: "東京" });

      await subscription.seek(snapshot.name);
      const [replayed] = await receiveMessages(client.subscription("plain"), 1);
      assert.equal(replayed.id, id);
    });

    it("preserves the order of a key", async () => {
      const { subscription } = await createResources("ordered", { enableMessageOrdering: true });
      const topic = client.topic("ordered", { messageOrdering: true });
      const numbers = Array.from({ length: 200 }, (_, index) => index);
      await Promise.all(
        numbers.map((number) =>
          topic.publishMessage({ data: Buffer.from(`${number}`), orderingKey: "key" }),
        ),
      );
      const messages = await receiveMessages(subscription, numbers.length);
      assert.deepEqual(
        messages.map(({ data }) => Number(data)),
        numbers,
      );
    });

    it("dead-letters a message that is always nacked", async () => {
      const deadLetters = await createResources("dead-letters");
      const deadLetterPolicy = { deadLetterTopic: deadLetters.topic.name, maxDeliveryAttempts: 5 };
      const { topic, subscription } = await createResources("failing", { deadLetterPolicy });
      await topic.publishMessage({ data: Buffer.from("poison") });

      const attempts = await receiveMessages(subscription, 5, (message) => message.nack());
      assert.deepEqual(
        attempts.map(({ deliveryAttempt }) => deliveryAttempt),
        [1, 2, 3, 4, 5],
      );
      const [deadLetter] = await receiveMessages(deadLetters.subscription, 1);
      assert.equal(deadLetter.data.toString(), "poison");
    });

    it("confirms an exactly-once ack", async () => {
      const settings = { enableExactlyOnceDelivery: true };
      const { topic, subscription } = await createResources("exactly-once", settings);
      await topic.publishMessage({ data: Buffer.from("once") });
      await receiveMessages(subscription, 1, async (message) => {
        assert.equal(await message.ackWithResponse(), "SUCCESS");
      });
    });

    it("enforces a schema", async () => {
      const definition = { type: "record", name: "Order", fields: [{ name: "id", type: "int" }] };
      const schema = await client.createSchema("order", SchemaTypes.Avro, JSON.stringify(definition));
      const schemaSettings = { schema: await schema.getName(), encoding: Encodings.Json };
      const [topic] = await client.createTopic({ name: "typed", schemaSettings });
      await topic.publishMessage({ json: { id: 1 } });
      await assert.rejects(topic.publishMessage({ json: { id: "one" } }), {
        code: GRPC_CODES.invalidArgument,
      });
    });
  });
}
