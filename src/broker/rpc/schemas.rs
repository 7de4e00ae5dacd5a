//! The calls that manage schemas, and schema enforcement for Publish.

use bytes::Bytes;

use super::pagination::PageRequest;
use crate::{
    broker::{
        message::append_attributes,
        resource::{build_lookup_error, get_resource, validate_new_name},
        schema::{ParsedSchema, SchemaRevision},
        state::Broker,
        time::{Time, to_timestamp},
        validation::{build_failed_precondition, build_invalid_argument, build_status, require},
    },
    protocol::{
        Code, Status,
        limits::MAX_SCHEMA_REVISIONS,
        names::{DELETED_SCHEMA, ResourceKind},
        proto::{validate_message_request::SchemaSpec, *},
        wire::MessageView,
    },
};

impl Broker {
    pub(super) fn create_schema(
        &mut self,
        request: CreateSchemaRequest,
        now: Time,
    ) -> Result<Schema, Status> {
        let name = format!("{}/schemas/{}", request.parent, request.schema_id);
        validate_new_name(ResourceKind::Schema, &name, &self.schemas)?;
        self.add_revision(name, request.schema.unwrap_or_default(), now)
    }

    pub(super) fn get_schema(
        &mut self,
        request: GetSchemaRequest,
        _: Time,
    ) -> Result<Schema, Status> {
        // An unspecified view means FULL here, and BASIC in the List calls.
        let view = match request.view() {
            SchemaView::Unspecified => SchemaView::Full,
            view => view,
        };
        Ok(self.get_revision(&request.name)?.to_proto(view))
    }

    pub(super) fn delete_schema(
        &mut self,
        request: DeleteSchemaRequest,
        _: Time,
    ) -> Result<(), Status> {
        self.schemas
            .remove(&*request.name)
            .ok_or_else(|| build_lookup_error(ResourceKind::Schema, &request.name))?;
        let topics = self.topics.values_mut();
        let settings = topics.filter_map(|topic| topic.config.schema_settings.as_mut());
        for settings in settings.filter(|settings| settings.schema == request.name) {
            settings.schema = DELETED_SCHEMA.into();
        }
        Ok(())
    }

    pub(super) fn list_schemas(
        &mut self,
        request: ListSchemasRequest,
        _: Time,
    ) -> Result<ListSchemasResponse, Status> {
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let (resources, next_page_token) = page.list_project(&request.parent, &self.schemas)?;
        let latest = resources.iter().filter_map(|revisions| revisions.last());
        let schemas = latest.map(|revision| revision.to_proto(request.view())).collect();
        Ok(ListSchemasResponse { schemas, next_page_token })
    }

    /// Lists the newest revision first.
    pub(super) fn list_schema_revisions(
        &mut self,
        request: ListSchemaRevisionsRequest,
        _: Time,
    ) -> Result<ListSchemaRevisionsResponse, Status> {
        let page = PageRequest { size: request.page_size, token: &request.page_token };
        let revisions =
            get_resource(ResourceKind::Schema, &request.name, &mut self.schemas)?.iter().rev();
        let remaining = revisions
            .filter(|revision| page.token.is_empty() || *revision.schema.revision_id < *page.token);

        let (schemas, next_page_token) = page
            .take_page(remaining.map(|revision| {
                (&revision.schema.revision_id, revision.to_proto(request.view()))
            }))?;
        Ok(ListSchemaRevisionsResponse { schemas, next_page_token })
    }

    pub(super) fn commit_schema(
        &mut self,
        request: CommitSchemaRequest,
        now: Time,
    ) -> Result<Schema, Status> {
        let schema = request.schema.unwrap_or_default();
        let revisions = get_resource(ResourceKind::Schema, &request.name, &mut self.schemas)?;
        require!(
            revisions.iter().all(|revision| revision.schema.r#type == schema.r#type),
            "schema.type is {}; it must equal the type of the earlier revisions",
            schema.r#type().as_str_name()
        );
        if let Some(latest) = revisions.last() {
            latest.validate_successor(&schema)?;
        }
        self.add_revision(request.name, schema, now)
    }

    pub(super) fn rollback_schema(
        &mut self,
        request: RollbackSchemaRequest,
        now: Time,
    ) -> Result<Schema, Status> {
        let revision_name = format!("{}@{}", request.name, request.revision_id);
        let schema = self.get_revision(&revision_name)?.schema.clone();
        self.add_revision(request.name, schema, now)
    }

    pub(super) fn delete_schema_revision(
        &mut self,
        request: DeleteSchemaRevisionRequest,
        _: Time,
    ) -> Result<Schema, Status> {
        let (name, id) =
            request.name.split_once('@').unwrap_or((&request.name, &request.revision_id));
        let revisions = get_resource(ResourceKind::Schema, name, &mut self.schemas)?;
        let index = find_revision_index(revisions, id)?;
        if revisions.len() == 1 {
            return Err(build_failed_precondition(&format!(
                "cannot delete {id}, the only revision of schema {name}"
            )));
        }
        Ok(revisions.remove(index).schema)
    }

    pub(super) fn validate_schema(
        &mut self,
        request: ValidateSchemaRequest,
        _: Time,
    ) -> Result<(), Status> {
        ParsedSchema::parse(&request.schema.unwrap_or_default()).map(drop)
    }

    pub(super) fn validate_message(
        &mut self,
        request: ValidateMessageRequest,
        _: Time,
    ) -> Result<(), Status> {
        let parsed_schema = match &request.schema_spec {
            Some(SchemaSpec::Name(name)) => &self.get_revision(name)?.parsed_schema,
            Some(SchemaSpec::Schema(schema)) => &ParsedSchema::parse(schema)?,
            None => {
                return Err(Status::invalid_argument(
                    "a ValidateMessage request must set name or schema",
                ));
            }
        };
        parsed_schema.validate_data(&request.message, request.encoding())
    }

    pub(super) fn validate_schema_settings(
        &mut self,
        settings: Option<&SchemaSettings>,
    ) -> Result<(), Status> {
        let Some(settings) = settings else { return Ok(()) };
        require!(
            !self.get_allowed_revisions(settings)?.is_empty(),
            "first_revision_id {} must not be newer than last_revision_id {}",
            settings.first_revision_id,
            settings.last_revision_id
        );
        require!(
            settings.encoding() != Encoding::Unspecified,
            "schema_settings.encoding must be JSON or BINARY"
        );
        Ok(())
    }

    /// Validates each message, and returns copies with attributes that identify the newest
    /// matching revision.
    pub(super) fn apply_schema(
        &mut self,
        settings: &SchemaSettings,
        messages: &[&[u8]],
    ) -> Result<Vec<Bytes>, Status> {
        if settings.schema == DELETED_SCHEMA {
            return Err(build_failed_precondition("the topic's schema was deleted"));
        }
        let encoding = settings.encoding();
        let skips_validation = self.defects.ignores_schemas();
        let revisions = self.get_allowed_revisions(settings)?;
        let annotate_message = |encoded: &&[u8]| {
            let data = MessageView::read(encoded).unwrap_or_default().data;
            let revision = match revisions.last() {
                Some(newest) if skips_validation => newest,
                _ => find_newest_match(revisions, data, encoding).map_err(|reason| {
                    let schema = &settings.schema;
                    build_invalid_argument(&format!("a message is invalid for {schema}: {reason}"))
                })?,
            };
            let attributes = [
                ("googclient_schemaname", &*settings.schema),
                ("googclient_schemaencoding", encoding.as_str_name()),
                ("googclient_schemarevisionid", &revision.schema.revision_id),
            ];
            Ok(append_attributes(encoded, &attributes))
        };
        messages.iter().map(annotate_message).collect()
    }

    fn get_allowed_revisions(
        &mut self,
        settings: &SchemaSettings,
    ) -> Result<&[SchemaRevision], Status> {
        let revisions = get_resource(ResourceKind::Schema, &settings.schema, &mut self.schemas)?;
        let first_index = match &*settings.first_revision_id {
            "" => 0,
            id => find_revision_index(revisions, id)?,
        };
        let last_index = match &*settings.last_revision_id {
            "" => revisions.len() - 1,
            id => find_revision_index(revisions, id)?,
        };
        Ok(revisions.get(first_index..=last_index).unwrap_or_default())
    }

    /// `name` is `SCHEMA@REVISION`, or `SCHEMA` for the latest revision.
    fn get_revision(&mut self, name: &str) -> Result<&SchemaRevision, Status> {
        let (name, id) = name.split_once('@').map_or((name, None), |(name, id)| (name, Some(id)));
        let revisions = get_resource(ResourceKind::Schema, name, &mut self.schemas)?;
        let index = match id {
            Some(id) => find_revision_index(revisions, id)?,
            None => revisions.len() - 1,
        };
        Ok(&revisions[index])
    }

    fn add_revision(&mut self, name: String, schema: Schema, now: Time) -> Result<Schema, Status> {
        let parsed_schema = ParsedSchema::parse(&schema)?;
        // The fixed width makes string order equal to creation order.
        let revision_id = format!("{:08x}", self.allocate_id());
        let revisions = self.schemas.entry(name.as_str().into()).or_default();
        if revisions.len() == MAX_SCHEMA_REVISIONS {
            return Err(build_failed_precondition(&format!(
                "schema {name} has reached the limit of {MAX_SCHEMA_REVISIONS} revisions"
            )));
        }
        let schema =
            Schema { name, revision_id, revision_create_time: Some(to_timestamp(now)), ..schema };
        revisions.push(SchemaRevision { schema: schema.clone(), parsed_schema });
        Ok(schema)
    }
}

/// If `data` matches no revision, returns the reason why it does not match the newest.
fn find_newest_match<'a>(
    revisions: &'a [SchemaRevision],
    data: &[u8],
    encoding: Encoding,
) -> Result<&'a SchemaRevision, String> {
    let mut newest_error = None;
    for revision in revisions.iter().rev() {
        match revision.parsed_schema.validate_data(data, encoding) {
            Ok(()) => return Ok(revision),
            Err(status) => newest_error = newest_error.or(Some(status.message)),
        }
    }
    Err(newest_error.unwrap_or_default())
}

fn find_revision_index(revisions: &[SchemaRevision], id: &str) -> Result<usize, Status> {
    let index = revisions.iter().position(|revision| revision.schema.revision_id == id);
    index.ok_or_else(|| {
        build_status(Code::NotFound, &format!("schema revision {id:?} does not exist"))
    })
}
