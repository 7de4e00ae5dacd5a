//! The `publish` step.

use super::{
    interpreter::ScriptInterpreter,
    step_error::{Mismatch, StepError},
    transcript::format_names,
    unary_call::UnaryCall,
};
use crate::{
    protocol::{
        Method, Request,
        proto::{PublishRequest, PublishResponse, PubsubMessage},
    },
    scenario::steps::{Message, Publish},
};

impl ScriptInterpreter<'_> {
    pub async fn execute_publish(&mut self, step: &Publish) -> Result<(), StepError> {
        let topic = if step.topic.starts_with('$') {
            self.variables.expand_step_text(&step.topic)?
        } else {
            self.context.resources.format_topic_name(0, &step.topic)
        };
        let messages = step.messages.iter().map(|message| self.build_message(message));
        let messages = messages.collect::<Result<_, _>>()?;
        let request = Request::encode(&PublishRequest { topic: topic.clone(), messages });
        let names = format_names(step.messages.iter().map(|message| &message.name));
        let description = format!("{names} to {topic}");
        let call = UnaryCall::new(Method::PUBLISH, request, description, &step.status);
        let Some(response) = self.send_and_check(&call).await? else { return Ok(()) };

        let response = response.decode::<PublishResponse>();
        let ids = response.map_err(|error| Mismatch::new("message ids", error))?.message_ids;
        if ids.len() != step.messages.len() {
            let expected = format!("message ids: {}", step.messages.len());
            return Err(Mismatch::new(expected, format!("message ids: {}", ids.len())).into());
        }
        for (Message { name, .. }, id) in step.messages.iter().zip(ids) {
            self.messages.confirm_publish(name, &topic, &id)?;
            self.variables.set_value(&format!("{name}.id"), &id);
        }
        Ok(())
    }

    /// Expands the variables in `message` and registers it so that its deliveries are identified.
    fn build_message(&mut self, message: &Message) -> Result<PubsubMessage, StepError> {
        let mut expanded = PubsubMessage {
            data: message.data(),
            ordering_key: self.variables.expand_step_text(&message.key)?,
            ..PubsubMessage::default()
        };
        for (key, value) in &message.attributes {
            let key = self.variables.expand_step_text(key)?;
            expanded.attributes.insert(key, self.variables.expand_step_text(value)?);
        }
        for index in 0..message.extra_attributes {
            expanded.attributes.insert(format!("extra{index}"), "x".into());
        }
        self.messages.register_message(&message.name, &expanded);
        Ok(expanded)
    }
}
